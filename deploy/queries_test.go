package deploy

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

var (
	labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	legendLabel = regexp.MustCompile(`{{(\w+)}}`)
	// Of the words in a rule, only a metric's name has an underscore and is neither a function nor a label.
	selector = regexp.MustCompile(`\b[a-z]+_\w+(\(|{[^}]*})?`)
	grouping = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
)

func TestARunningFleetAnswersEveryQueryOfTheDashboardAndTheAlerts(t *testing.T) {
	t.Parallel()
	prometheus := testrig.OwnPrometheus(t, rulesFile)
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 2})
	prometheus.Scrape(startConsume(t, e).address, startConsume(t, e).address)
	keepSending(t, e, "0", "1")
	awaitData(t, prometheus, "count(baton_partitions_owned == 1) == 2")

	checkDashboard(t, prometheus)
	checkRules(t, prometheus)
	wantNoData(t, prometheus, `ALERTS{alertstate="firing"}`)
}

// keepSending appends an event to each partition 20 times a second, until the test ends.
func keepSending(t *testing.T, e *emulator.Emulator, partitions ...string) {
	var sender sync.WaitGroup
	t.Cleanup(sender.Wait)
	sender.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); t.Context().Err() == nil; <-tick {
			for _, partition := range partitions {
				if err := e.Append(partition, []byte("event")); err != nil {
					t.Error(err)
					return
				}
			}
		}
	})
}

func TestTheLagPanelsAndKEDAShowTheLagOfTheirOwnGroup(t *testing.T) {
	t.Parallel()
	prometheus := testrig.OwnPrometheus(t, rulesFile)
	variables := readYAML[deployment](t, "kubernetes.yaml").variables()
	hub, group := variables["EVENTHUB_NAME"], variables["EVENTHUB_CONSUMER_GROUP"]
	e := emulator.StartForTest(t, &emulator.Options{Hub: hub, Partitions: 1, ConsumerGroups: []string{group, "stuck"}})
	testrig.Check(t, e.Append("0", slices.Repeat([][]byte{[]byte("event")}, 7)...))
	prometheus.Scrape(
		startConsume(t, e, "--consumer-group", group).address,
		startConsume(t, e, "--consumer-group", "stuck", "--post", startReceiver(t, http.StatusUnprocessableEntity)).address,
	)
	queries := map[string]string{}
	for _, panel := range readDashboard(t).Panels {
		queries[panel.Title] = panel.Targets[0].Expr
	}
	// The stuck group comes first, so that its lag is there to leak into the other's.
	awaitData(t, prometheus, forGroup(queries["Lag in events"], hub, "stuck")+" == 7")
	awaitData(t, prometheus, forGroup(queries["Lag in time"], hub, "stuck")+" > 0 < 600 != 7")
	awaitData(t, prometheus, forGroup(queries["Lag in events"], hub, group)+" == 0")
	awaitData(t, prometheus, forGroup(queries["Lag in time"], hub, group)+" == 0")
	keda := prometheusTrigger(t).Metadata["query"]
	awaitData(t, prometheus, strings.ReplaceAll(keda, group, "stuck")+" == 7")
	awaitData(t, prometheus, keda+" == 0")
}

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
}

func readDashboard(t *testing.T) (d dashboard) {
	t.Helper()
	testrig.Check(t, json.Unmarshal(readFile(t, "dashboard.json"), &d))
	return d
}

func forGroup(query, hub, group string) string {
	return strings.NewReplacer("$hub", hub, "$group", group).Replace(query)
}

// checkDashboard fills in the variables as Grafana does, each from its own query. Every panel
// must have data for the fleet, and none for another hub or group.
func checkDashboard(t *testing.T, prometheus *testrig.Prometheus) {
	dashboard := readDashboard(t)
	values := []string{"$__rate_interval", "10s"}
	fill := func(query string) string { return strings.NewReplacer(values...).Replace(query) }
	for _, variable := range dashboard.Templating.List {
		if variable.Type != "query" {
			continue
		}
		match := labelValues.FindStringSubmatch(variable.Query)
		if match == nil {
			t.Fatalf("the test cannot evaluate %s", variable.Query)
		}
		values = append(values, "$"+variable.Name, awaitData(t, prometheus, fill(match[1]), match[2]).Labels[match[2]])
	}
	if len(dashboard.Panels) == 0 {
		t.Error("the dashboard has no panels")
	}
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			var labels []string
			for _, match := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
				labels = append(labels, match[1])
			}
			awaitData(t, prometheus, fill(target.Expr), labels...)
			wantNoData(t, prometheus, fill(forGroup(target.Expr, "another", "$group")))
			wantNoData(t, prometheus, fill(forGroup(target.Expr, "$hub", "another")))
		}
	}
}

// checkRules wants each metric that a rule selects to exist, and those of Baton to have the
// labels that the rule groups or joins by. The cases for promtool cannot show that, since they make up their series.
func checkRules(t *testing.T, prometheus *testrig.Prometheus) {
	for _, r := range readRules(t) {
		var labels []string
		for _, match := range grouping.FindAllStringSubmatch(r.Expr, -1) {
			labels = append(labels, strings.Split(match[1], ", ")...)
		}
		metrics := slices.DeleteFunc(selector.FindAllString(r.Expr, -1), func(word string) bool {
			return strings.HasSuffix(word, "(") || slices.Contains(labels, word)
		})
		if len(metrics) == 0 {
			t.Errorf("the test finds no metric in %s", r.Alert)
		}
		for _, metric := range metrics {
			if strings.HasPrefix(metric, "baton_") {
				awaitData(t, prometheus, metric, labels...)
			} else {
				awaitData(t, prometheus, metric)
			}
		}
	}
}

// awaitData waits until a query gives a number that has all the labels.
func awaitData(t *testing.T, prometheus *testrig.Prometheus, query string, labels ...string) (found testrig.Sample) {
	t.Helper()
	testrig.Await(t, func() error {
		samples, err := prometheus.Query(query)
		testrig.Check(t, err)
		for _, found = range samples {
			if !math.IsNaN(found.Value) && !slices.ContainsFunc(labels, func(label string) bool { return found.Labels[label] == "" }) {
				return nil
			}
		}
		return fmt.Errorf("want a number with the labels %q from %s, but got %v", labels, query, samples)
	})
	return found
}

func wantNoData(t *testing.T, prometheus *testrig.Prometheus, query string) {
	t.Helper()
	if samples, err := prometheus.Query(query); err != nil || len(samples) > 0 {
		t.Errorf("want nothing from %s, but got %v, %v", query, samples, err)
	}
}
