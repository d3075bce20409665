package deploy

import (
	"net/http"
	"os/exec"
	"slices"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

const rulesFile, casesFile = "alerts.yml", "testdata/alerts_test.yml"

type rule struct {
	Alert, Expr string
	Annotations struct{ Summary, Description string }
}

func readRules(t *testing.T) (rules []rule) {
	t.Helper()
	for _, group := range readYAML[struct{ Groups []struct{ Rules []rule } }](t, rulesFile).Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatalf("%s has no rules", rulesFile)
	}
	return rules
}

func TestTheAlertRulesPassTheirCases(t *testing.T) {
	t.Parallel()
	if output, err := exec.Command(testrig.Promtool(t), "test", "rules", casesFile).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestEveryAlertExplainsItselfAndHasAFiringAndAQuietCase(t *testing.T) {
	t.Parallel()
	type cases struct {
		Tests []struct {
			Checks []struct {
				Alertname string
				Alerts    []struct{} `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	firing, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range readYAML[cases](t, casesFile).Tests {
		for _, check := range test.Checks {
			if len(check.Alerts) > 0 {
				firing[check.Alertname] = true
			} else {
				quiet[check.Alertname] = true
			}
		}
	}
	for _, r := range readRules(t) {
		if !firing[r.Alert] || !quiet[r.Alert] {
			t.Errorf("%s needs a case in %s where it fires, and one where it does not", r.Alert, casesFile)
		}
		if r.Annotations.Summary == "" || r.Annotations.Description == "" {
			t.Errorf("%s needs a summary, and a description that says what to do", r.Alert)
		}
	}
}

func TestALossRaisesTheAlertAlthoughTheProcessThatFoundItIsNeverScraped(t *testing.T) {
	t.Parallel()
	prometheus := testrig.OwnPrometheus(t, rulesFile)
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
	testrig.Check(t, e.Append("0", []byte("read")))
	first := startConsume(t, e)
	prometheus.Scrape(first.address)
	awaitData(t, prometheus, "baton_partition_checkpoint == 0 and baton_partition_last_missed_seconds == 0")
	first.stop(t)

	testrig.Check(t, e.Append("0", slices.Repeat([][]byte{[]byte("unread")}, 10)...))
	testrig.Check(t, e.ExpireEvents("0", 8))
	finder := startConsume(t, e)
	finder.awaitPage(t, "/metrics", http.StatusOK, `baton_partition_delivered{consumer_group="$Default",hub="events",partition="0"} 10`)
	finder.stop(t)
	const alert = `ALERTS{alertname="BatonEventsMissed", alertstate="firing", hub="events", consumer_group="$Default", partition="0"}`
	wantNoData(t, prometheus, alert)

	prometheus.Scrape(startConsume(t, e).address)
	awaitData(t, prometheus, alert)
	wantNoData(t, prometheus, "max_over_time(baton_events_missed_total[15m]) > 0") // so no rule on the counter could have fired
}
