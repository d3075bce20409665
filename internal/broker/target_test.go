package broker

import (
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

const (
	host   = "shop.example.test"
	secret = "c2Vj+cmV0/a2V5="
	keys   = "SharedAccessKeyName=listen;SharedAccessKey=" + secret
	tidy   = "Endpoint=sb://" + host + "/;" + keys
)

func TestAConnectionStringAsPeopleGiveItEqualsACleanOne(t *testing.T) {
	want := Target{ConnectionString: tidy, Namespace: host, Name: "orders", ConsumerGroup: "$Default"}
	for name, given := range map[string]string{
		"clean":                   tidy,
		"surrounding space":       " \t" + tidy + "  ",
		"CRLF":                    tidy + "\r\n",
		"trailing semicolon":      tidy + ";",
		"spaces inside":           "Endpoint = sb://" + host + "/ ; SharedAccessKeyName = listen ; SharedAccessKey = " + secret,
		"a line for each part":    strings.ReplaceAll(tidy, ";", ";\r\n"),
		"other letter case":       "ENDPOINT=SB://" + host + "/;sharedaccesskeyname=listen;SHAREDACCESSKEY=" + secret,
		"other order":             keys + ";Endpoint=sb://" + host,
		"no scheme":               "Endpoint=" + host + ";" + keys,
		"the portal's https form": "Endpoint=https://" + host + ":443/;" + keys,
		"an entity path":          tidy + ";EntityPath=orders",
		"keys of other SDKs":      tidy + ";TransportType=Amqp;UseDevelopmentEmulator=False",
	} {
		if got, err := (Target{ConnectionString: given, Name: "orders"}).Resolve(); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestANamespaceAsPeopleGiveItEqualsACleanOne(t *testing.T) {
	credential := testrig.NewCredential("token", time.Hour)
	want := Target{Namespace: host, Credential: credential, Name: "orders", ConsumerGroup: "Billing"}
	for _, given := range []string{host, "sb://" + host, "SB://" + host + "/", "amqps://" + host, "https://" + host + ":443/", host + "/;", " " + host + "\r\n"} {
		got, err := Target{Namespace: given, Credential: credential, Name: " orders", ConsumerGroup: "Billing\r\n"}.Resolve()
		if err != nil || got != want {
			t.Errorf("%q: got %+v, %v", given, got, err)
		}
	}
}

// The path must be the one under which the official Go processor keeps its state.
func TestThePathHasTheNamespaceThatTheSDKParses(t *testing.T) {
	for _, given := range []string{
		tidy,
		"Endpoint=sb://Shop.Example.TEST/;" + keys,
		"Endpoint=sb://localhost:5672;" + keys + ";UseDevelopmentEmulator=true",
		"Endpoint=sb://eventhubs;" + keys + ";UseDevelopmentEmulator=true",
		"Endpoint=sb://" + host + "/;SharedAccessSignature=SharedAccessSignature sr=a&sig=b%3D&se=1&skn=listen",
	} {
		want, err := azeventhubs.ParseConnectionString(given)
		testrig.Check(t, err)
		target, err := Target{ConnectionString: given + ";EntityPath=Orders"}.Resolve()
		if err != nil || target.Path() != want.FullyQualifiedNamespace+"/Orders/$Default" {
			t.Errorf("%s: got the path %q, %v", given, target.Path(), err)
		}
		got, err := azeventhubs.ParseConnectionString(target.ConnectionString)
		if err != nil || got.Emulator != want.Emulator || got.EntityPath != nil || (got.SharedAccessSignature == nil) != (want.SharedAccessSignature == nil) {
			t.Errorf("%s: the SDK reads %q as %+v, %v", given, target.ConnectionString, got, err)
		}
	}
}

func TestAWrongSettingIsRefusedWithItsCauseAndNoSecret(t *testing.T) {
	credential := testrig.NewCredential("token", time.Hour)
	with := func(connectionString string) Target {
		return Target{ConnectionString: connectionString, Name: "orders"}
	}
	for _, c := range []struct {
		name  string
		given Target
		want  string
	}{
		{"nothing", Target{}, "no event hub is given"},
		{"IoT Hub", with("HostName=devices.example.test;" + keys), "Event Hubs-compatible"},
		{"storage account", with("DefaultEndpointsProtocol=https;AccountName=a;AccountKey=" + secret), "storage connection string"},
		{"storage SAS", with("BlobEndpoint=https://a.example.test;SharedAccessSignature=sig=" + secret), "storage connection string"},
		{"development storage", with("UseDevelopmentStorage=true"), "storage connection string"},
		{"only the key", with(secret), "no Endpoint"},
		{"a part without a value", with(tidy + ";" + strings.TrimSuffix(secret, "=")), "not of the form"},
		{"cut by the shell", with("Endpoint=sb://" + host + "/"), "quote it"},
		{"no key name", with("Endpoint=sb://" + host + "/;SharedAccessKey=" + secret), "SharedAccessKeyName"},
		{"commas for semicolons", with(strings.ReplaceAll(tidy, ";", ",")), "host name"},
		{"garbled emulator flag", with(tidy + ";UseDevelopmentEmulator=" + secret), "true or false"},
		{"no hub", Target{ConnectionString: tidy}, "name is missing"},
		{"two hubs", with(tidy + ";EntityPath=refunds"), `"refunds", but the name given is "orders"`},
		{"two namespaces", Target{ConnectionString: tidy, Namespace: "other.example.test", Name: "orders"}, "set only one"},
		{"string as namespace", Target{Namespace: tidy, Credential: credential, Name: "orders"}, "looks like a connection string"},
		{"string as hub", Target{ConnectionString: tidy, Name: tidy}, "event hub's name may hold only"},
		{"string as group", Target{ConnectionString: tidy, Name: "orders", ConsumerGroup: tidy}, "consumer group must be"},
		{"bare namespace", Target{Namespace: "shop", Credential: credential, Name: "orders"}, "full host name"},
		{"namespace with a path", Target{Namespace: host + "/orders", Credential: credential, Name: "orders"}, "no path"},
		{"a URL as custom endpoint", Target{ConnectionString: tidy, Name: "orders", ClientOptions: &azeventhubs.ConsumerClientOptions{CustomEndpoint: "https://gate.example.test"}}, "HOST:PORT"},
		{"no credential", Target{Namespace: host, Name: "orders"}, "needs a credential"},
	} {
		got, err := c.given.Resolve()
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret[:10]) || got != (Target{}) {
			t.Errorf("%s: got %+v, %v; want an error with %q and no secret", c.name, got, err, c.want)
		}
	}
}

func TestAConnectionStringsConsumerGroupIsObeyed(t *testing.T) {
	for given, want := range map[string]string{"": "billing", "Billing": "Billing", "audit": "", "$Default": ""} {
		got, err := Target{ConnectionString: tidy + ";EntityPath=orders;ConsumerGroup=billing", ConsumerGroup: given}.Resolve()
		if got.ConsumerGroup != want || want == "" && (err == nil || !strings.Contains(err.Error(), `"billing"`)) {
			t.Errorf("beside %q: got group %q and error %v, want %q", given, got.ConsumerGroup, err, want)
		}
	}
	if _, err := (Target{ConnectionString: tidy + ";ConsumerGroup=" + secret, Name: "orders", ConsumerGroup: "audit"}).Resolve(); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("a key in the group's place gave error %v", err)
	}
}
