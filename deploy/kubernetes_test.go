package deploy

import (
	"cmp"
	"fmt"
	"maps"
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
		MinReadySeconds int `yaml:"minReadySeconds"`
		Selector        struct {
			Labels map[string]string `yaml:"matchLabels"`
		}
		Template struct {
			Metadata struct{ Labels, Annotations map[string]string }
			Spec     struct {
				GraceSeconds int `yaml:"terminationGracePeriodSeconds"`
				Containers   [1]container
			}
		}
	}
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        struct {
			Secret secretKey `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Ports [1]struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Resources struct{ Limits struct{ Memory string } }
}

type secretKey struct{ Name, Key string }

type probe struct {
	Get           struct{ Path, Port string } `yaml:"httpGet"`
	PeriodSeconds int                         `yaml:"periodSeconds"`
	Failures      int                         `yaml:"failureThreshold"`
}

// variables has an empty value for each that comes from a secret.
func (d deployment) variables() map[string]string {
	all := map[string]string{}
	for _, variable := range d.Spec.Template.Spec.Containers[0].Env {
		all[variable.Name] = variable.Value
	}
	return all
}

// startEmulator starts the hub and the container that the manifest names. It returns the pod's
// variables, with those from a secret filled in as the manifest's own kubectl command would.
func (d deployment) startEmulator(t *testing.T) (*emulator.Emulator, map[string]string) {
	t.Helper()
	variables := d.variables()
	e := emulator.StartForTest(t, &emulator.Options{
		Hub: variables["EVENTHUB_NAME"], Partitions: 1, ConsumerGroups: []string{variables["EVENTHUB_CONSUMER_GROUP"]},
		Container: variables["CHECKPOINTSTORE_STORAGE_CONTAINER_NAME"],
	})
	created := findLine(t, "kubernetes.yaml", `# +kubectl create secret generic (\S+) --from-file=(\S+) --from-file=(\S+)`)
	secrets := map[secretKey]string{{created[0], created[1]}: e.ConnectionString(), {created[0], created[2]}: e.StorageConnectionString()}
	for _, variable := range d.Spec.Template.Spec.Containers[0].Env {
		if key := variable.From.Secret; key != (secretKey{}) {
			if variables[variable.Name] = secrets[key]; secrets[key] == "" {
				t.Fatalf("%s comes from %+v, which the kubectl command does not create", variable.Name, key)
			}
		}
	}
	return e, variables
}

// startPod runs the manifest's container. Only the addresses differ from a pod's.
func (d deployment) startPod(t *testing.T, variables map[string]string, postURL string) *worker {
	t.Helper()
	variables = maps.Clone(variables)
	for name, value := range map[string]string{"BATON_LISTEN": "127.0.0.1:0", "POST_URL": postURL} {
		if variables[name] == "" {
			t.Fatalf("the manifest does not set %s", name)
		}
		variables[name] = value
	}
	var env []string
	args, help := slices.Clone(d.Spec.Template.Spec.Containers[0].Args), consumeHelp(t)
	for name, value := range variables {
		if i := slices.Index(args, "$("+name+")"); i >= 0 {
			args[i] = value
		} else if !strings.Contains(help, "($"+name+")") {
			t.Errorf("baton consume does not read %s", name)
		}
		env = append(env, name+"="+value)
	}
	if !slices.Contains(args, postURL) {
		t.Fatalf("the arguments %q do not use POST_URL", args)
	}
	return startWorker(t, env, args...)
}

func consumeHelp(t *testing.T) string {
	t.Helper()
	help, err := exec.Command(testrig.Baton(t), "consume", "--help").Output()
	testrig.Check(t, err)
	return string(help)
}

func TestTheManifestsContainerPostsEventsAndServesItsProbesAndMetrics(t *testing.T) {
	t.Parallel()
	d := readYAML[deployment](t, "kubernetes.yaml")
	e, variables := d.startEmulator(t)
	c, annotations := d.Spec.Template.Spec.Containers[0], d.Spec.Template.Metadata.Annotations
	port := c.Ports[0]
	if number := strconv.Itoa(port.Number); variables["BATON_LISTEN"] != ":"+number || annotations["prometheus.io/port"] != number ||
		c.Liveness.Get.Port != port.Name || c.Readiness.Get.Port != port.Name {
		t.Errorf("BATON_LISTEN, the scrape annotation and the probes must all use the port %v", port)
	}

	testrig.Check(t, e.Append("0", []byte("event")))
	var posted atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posted.Store(true) }))
	t.Cleanup(receiver.Close)
	w := d.startPod(t, variables, receiver.URL)
	testrig.Until(t, "the event was posted", posted.Load)
	w.awaitPage(t, c.Liveness.Get.Path, http.StatusOK, "ok")
	w.awaitPage(t, c.Readiness.Get.Path, http.StatusOK, "ok")
	w.awaitPage(t, annotations["prometheus.io/path"], http.StatusOK,
		fmt.Sprintf("baton_lease_held{consumer_group=%q,hub=%q} 1", variables["EVENTHUB_CONSUMER_GROUP"], e.HubName()))
	w.stop(t)
}

func TestAPodThatFailsOnItsEventsTurnsUnreadyButIsNotRestarted(t *testing.T) {
	t.Parallel()
	d := readYAML[deployment](t, "kubernetes.yaml")
	e, variables := d.startEmulator(t)
	w, c := d.startPod(t, variables, startReceiver(t, http.StatusUnprocessableEntity)), d.Spec.Template.Spec.Containers[0]
	w.awaitPage(t, c.Readiness.Get.Path, http.StatusOK, "ok") // which is why the manifest needs minReadySeconds
	testrig.Check(t, e.Append("0", []byte("event")))
	w.awaitPage(t, c.Readiness.Get.Path, http.StatusServiceUnavailable, "partition 0")
	w.awaitPage(t, c.Liveness.Get.Path, http.StatusOK, "ok")
}

func TestARollingUpdateWaitsLongEnoughToSeeAPodFail(t *testing.T) {
	t.Parallel()
	spec, d := readYAML[deployment](t, "kubernetes.yaml").Spec, timing.Default
	ready := spec.Template.Spec.Containers[0].Readiness
	probing := time.Duration(cmp.Or(ready.PeriodSeconds, 10)*cmp.Or(ready.Failures, 3)) * time.Second // the defaults of Kubernetes
	// The pod is handed a partition, the partition stalls, and the probe notices.
	need := d.DrainTimeout + d.Stall() + probing
	if wait := time.Duration(spec.MinReadySeconds) * time.Second; wait <= need {
		t.Errorf("minReadySeconds is %s, and a failure can take %s to show", wait, need)
	}
}

func TestTheDeploymentSelectsItsOwnPods(t *testing.T) {
	t.Parallel()
	spec := readYAML[deployment](t, "kubernetes.yaml").Spec
	if selected, labels := spec.Selector.Labels, spec.Template.Metadata.Labels; len(selected) == 0 || !maps.Equal(selected, labels) {
		t.Errorf("the selector is %v, and the pods have the labels %v", selected, labels)
	}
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
