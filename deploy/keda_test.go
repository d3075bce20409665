package deploy

import (
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"go.yaml.in/yaml/v3"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

type trigger struct {
	Type     string
	Metadata map[string]string
}

func TestKEDAsTriggerLeadsToTheCheckpointOfTheManifestsPod(t *testing.T) {
	t.Parallel()
	type scaledObject struct {
		Spec struct {
			Target   struct{ Name string } `yaml:"scaleTargetRef"`
			Triggers [1]trigger
		}
	}
	d, keda := readYAML[deployment](t, "kubernetes.yaml"), readYAML[scaledObject](t, "keda.yaml").Spec
	if keda.Target.Name != d.Metadata.Name {
		t.Errorf("KEDA scales %q, and the deployment is %q", keda.Target.Name, d.Metadata.Name)
	}
	kind, metadata := keda.Triggers[0].Type, keda.Triggers[0].Metadata
	if strategy := metadata["checkpointStrategy"]; kind != "azure-eventhub" || strategy != "blobMetadata" {
		t.Fatalf("the scaler %q with the strategy %q does not read checkpoints from where this test finds them", kind, strategy)
	}
	e, variables := d.startEmulator(t)
	if name := metadata["connectionFromEnv"]; variables[name] != e.ConnectionString() {
		t.Errorf("%s does not hold the hub's connection string", name)
	}
	testrig.Check(t, e.Append("0", []byte("first"), []byte("second")))
	d.startPod(t, variables, startReceiver(t, http.StatusOK))

	name := path.Join(e.Namespace(), variables[metadata["eventHubNameFromEnv"]], strings.ToLower(metadata["consumerGroup"]), "checkpoint/0")
	checkpoint, err := blob.NewClientFromConnectionString(variables[metadata["storageConnectionFromEnv"]], metadata["blobContainer"], name, nil)
	testrig.Check(t, err)
	testrig.Await(t, func() error {
		properties, err := checkpoint.GetProperties(t.Context(), nil)
		if err != nil {
			return err
		}
		if sequence := properties.Metadata["Sequencenumber"]; sequence == nil || *sequence != "1" {
			return fmt.Errorf("%s does not have the sequencenumber 1", name)
		}
		return nil
	})
}

// prometheusTrigger returns the trigger that keda.yaml offers in a comment.
func prometheusTrigger(t *testing.T) trigger {
	t.Helper()
	commented := findLine(t, "keda.yaml", `( +# - type: prometheus(?:\n +#.*)+)`)[0]
	var triggers [1]trigger
	testrig.Check(t, yaml.Unmarshal(regexp.MustCompile(`(?m)^ +# `).ReplaceAll([]byte(commented), nil), &triggers))
	return triggers[0]
}

func TestKEDADoesNotTakeMissingMetricsForNoLag(t *testing.T) {
	t.Parallel()
	if got := prometheusTrigger(t).Metadata["ignoreNullValues"]; got != "false" {
		t.Errorf("ignoreNullValues is %q, want false", got)
	}
}
