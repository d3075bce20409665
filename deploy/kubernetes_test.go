package deploy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/internal/timing"
)

type deployment struct {
	Metadata struct{ Name string }
	Spec     struct {
		Template struct {
			Metadata struct{ Annotations map[string]string }
			Spec     struct {
				GraceSeconds int `yaml:"terminationGracePeriodSeconds"`
				Containers   [1]container
			}
		}
	}
}

type container struct {
	Args  []string
	Env   []struct{ Name, Value string }
	Ports [1]struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Resources struct{ Limits struct{ Memory string } }
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

// variables has an empty value for each that comes from a secret.
func (c container) variables() map[string]string {
	all := map[string]string{}
	for _, variable := range c.Env {
		all[variable.Name] = variable.Value
	}
	return all
}

func consumeHelp(t *testing.T) string {
	t.Helper()
	help, err := exec.Command(batonBinary(t), "consume", "--help").Output()
	testrig.Check(t, err)
	return string(help)
}

func TestTheManifestsContainerPostsEventsAndServesItsProbesAndMetrics(t *testing.T) {
	t.Parallel()
	pod := readYAML[deployment](t, "kubernetes.yaml").Spec.Template
	c, annotations := pod.Spec.Containers[0], pod.Metadata.Annotations
	variables, port := c.variables(), c.Ports[0]
	if number := strconv.Itoa(port.Number); variables["BATON_LISTEN"] != ":"+number || annotations["prometheus.io/port"] != number ||
		c.Liveness.Get.Port != port.Name || c.Readiness.Get.Port != port.Name {
		t.Errorf("BATON_LISTEN, the scrape annotation and the probes must all use the port %v", port)
	}

	hub, group := variables["EVENTHUB_NAME"], variables["EVENTHUB_CONSUMER_GROUP"]
	e := emulator.StartForTest(t, &emulator.Options{Hub: hub, ConsumerGroups: []string{group}, Container: variables["CHECKPOINTSTORE_STORAGE_CONTAINER_NAME"]})
	testrig.Check(t, e.Append("0", []byte("event")))
	var posted atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posted.Store(true) }))
	t.Cleanup(receiver.Close)
	// Only the secrets and the addresses differ from a pod's.
	for name, value := range map[string]string{
		"EVENTHUB_CONNECTION_STRING": e.ConnectionString(), "CHECKPOINTSTORE_STORAGE_CONNECTION_STRING": e.StorageConnectionString(),
		"BATON_LISTEN": "127.0.0.1:0", "POST_URL": receiver.URL,
	} {
		if _, ok := variables[name]; !ok {
			t.Fatalf("the manifest does not set %s", name)
		}
		variables[name] = value
	}
	var env []string
	help := consumeHelp(t)
	for name, value := range variables {
		if i := slices.Index(c.Args, "$("+name+")"); i >= 0 {
			c.Args[i] = value
		} else if !strings.Contains(help, "($"+name+")") {
			t.Errorf("baton consume does not read %s", name)
		}
		env = append(env, name+"="+value)
	}
	if !slices.Contains(c.Args, receiver.URL) {
		t.Fatalf("the arguments %q do not use POST_URL", c.Args)
	}

	w := startWorker(t, env, c.Args...)
	testrig.Until(t, "the event was posted", posted.Load)
	w.awaitPage(t, c.Liveness.Get.Path, "ok")
	w.awaitPage(t, c.Readiness.Get.Path, "ok")
	w.awaitPage(t, annotations["prometheus.io/path"], fmt.Sprintf("baton_lease_held{consumer_group=%q,hub=%q} 1", group, hub))
	w.stop(t)
}

func TestTheManifestAllowsForTheDefaultTimingsAndMemoryBudget(t *testing.T) {
	t.Parallel()
	pod, d := readYAML[deployment](t, "kubernetes.yaml").Spec.Template.Spec, timing.Default
	// A drain, the wait for work in hand, and the calls that save, release and leave.
	worst := d.Lease + d.DrainTimeout + d.DrainTimeout + 3*d.Call()
	if grace := time.Duration(pod.GraceSeconds) * time.Second; grace <= worst {
		t.Errorf("the grace period is %s, and a stop can take %s", grace, worst)
	}

	match := regexp.MustCompile(`--memory-budget .*\(default (\w+)\)`).FindStringSubmatch(consumeHelp(t))
	if match == nil {
		t.Fatal("the help gives no default for --memory-budget")
	}
	budget, err := humanize.ParseBytes(match[1])
	testrig.Check(t, err)
	limit, err := humanize.ParseBytes(pod.Containers[0].Resources.Limits.Memory)
	testrig.Check(t, err)
	if need := 100*humanize.MByte + 4*budget; limit < need {
		t.Errorf("the memory limit is %d bytes, and the default budget needs %d", limit, need)
	}
}

func TestKEDAWatchesTheManifestsGroup(t *testing.T) {
	t.Parallel()
	type scaledObject struct {
		Spec struct {
			Target   struct{ Name string } `yaml:"scaleTargetRef"`
			Triggers [1]struct{ Metadata map[string]string }
		}
	}
	d, keda := readYAML[deployment](t, "kubernetes.yaml"), readYAML[scaledObject](t, "keda.yaml").Spec
	variables, trigger := d.Spec.Template.Spec.Containers[0].variables(), keda.Triggers[0].Metadata
	got := []string{keda.Target.Name, trigger["consumerGroup"], trigger["blobContainer"]}
	want := []string{d.Metadata.Name, variables["EVENTHUB_CONSUMER_GROUP"], variables["CHECKPOINTSTORE_STORAGE_CONTAINER_NAME"]}
	if !slices.Equal(got, want) {
		t.Errorf("KEDA's deployment, group and container are %q, want %q", got, want)
	}
	for key, name := range trigger {
		if _, ok := variables[name]; !ok && strings.HasSuffix(key, "FromEnv") {
			t.Errorf("%s names %s, which the manifest does not set", key, name)
		}
	}
}
