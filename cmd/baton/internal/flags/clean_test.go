package flags

import (
	"slices"
	"testing"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/internal/settings"
)

// parse gives the arguments to a command that has a flag of each kind.
func parse(t *testing.T, env map[string]string, args ...string) (g Group, partitions []string, reason string) {
	t.Helper()
	cmd := &cobra.Command{}
	Environment(func(name string) string { return env[name] }).AddGroup(cmd, &g)
	AddPartitions(cmd, &partitions)
	cmd.Flags().StringVar(&reason, "reason", "", "")
	CleanAll(cmd)
	if err := cmd.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	return g, partitions, reason
}

func TestFlagsAndVariablesAreCleanedButFreeTextIsNot(t *testing.T) {
	const pasted, want = "export HUB='Endpoint=“sb://h.test/”;SharedAccessKey=\"a2\u200BV5=\"';", "Endpoint=sb://h.test/;SharedAccessKey=a2V5="
	g, _, _ := parse(t, map[string]string{"EVENTHUB_CONNECTION_STRING": pasted, "EVENTHUB_NAME": "\uFEFF'orders'\r",
		"CHECKPOINTSTORE_POSTGRES_URL": "'postgres://me@h.test/db?sslmode=require'"})
	if g.Hub.ConnectionString != want || g.Hub.Name != "orders" || g.PostgresURL != "postgres://me@h.test/db?sslmode=require" {
		t.Errorf("the variables gave %+v", g)
	}
	g, partitions, reason := parse(t, nil, "--connection-string", pasted, "--group-path", "`a/b/c`",
		"--partition", `"0","1"`, "--partition", "'2', 3\u200B", "--reason", ` "why" `)
	if g.Hub.ConnectionString != want || g.Path != "a/b/c" || !slices.Equal(partitions, []string{"0", "1", "2", "3"}) || reason != ` "why" ` {
		t.Errorf("the flags gave %+v, %q and %q", g, partitions, reason)
	}
}

// This test builds clients and makes no request.
func TestPastedStorageSettingsGiveTheContainersURL(t *testing.T) {
	const service = "https://acct.blob.core.windows.net"
	for given, want := range map[[3]string]string{
		{"\uFEFF' accountname = Acct ; ACCOUNTKEY=a2V5; '\r\n", "", ` "Box" `}:                                                service + "/box",
		{"export STORE='AccountName=acct;AccountKey=a2V5'", "", "box"}:                                                        service + "/box",
		{"HTTP_STORE=DefaultEndpointsProtocol=https;AccountName=acct;AccountKey=a2V5", "", "box"}:                             service + "/box",
		{"`AccountName=acct;\u200BAccountKey=a2\u200BV5`", "", "\u200B`box`"}:                                                 service + "/box",
		{"STORE=SharedAccessSignature=sig=a;BlobEndpoint=" + service, "", "box"}:                                              service + "/box?sig=a",
		{"", "export CHECKPOINTSTORE_STORAGE_ENDPOINT='" + service + "?sig=a'", "CHECKPOINTSTORE_STORAGE_CONTAINER_NAME=box"}: service + "/box?sig=a",
		{"", `"` + service + `/?sv=1&sig=a%2B"`, "box"}:                                                                       service + "/box?sv=1&sig=a%2B",
	} {
		g, _, _ := parse(t, nil, "--storage-connection-string", given[0], "--storage-endpoint", given[1], "--container", given[2])
		client, err := g.Storage.Client(settings.Access{Getenv: func(string) string { return "" }})
		if err != nil {
			t.Errorf("%q: %v", given, err)
		} else if client.URL() != want {
			t.Errorf("%q: got %s, want %s", given, client.URL(), want)
		}
	}
}
