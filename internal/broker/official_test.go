package broker

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/clean"
	"github.com/ehbaton/baton/internal/decode"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// recording is a connection that keeps what its client sends.
type recording struct {
	net.Conn
	mu   sync.Mutex
	url  string
	sent []byte
}

func (r *recording) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sent = append(r.sent, p...)
	return r.Conn.Write(p)
}

func (r *recording) options(e *emulator.Emulator) *azeventhubs.ConsumerClientOptions {
	return &azeventhubs.ConsumerClientOptions{
		InstanceID: "instance", ApplicationID: "application",
		NewWebSocketConn: func(ctx context.Context, params azeventhubs.WebSocketConnParams) (_ net.Conn, err error) {
			r.url = params.Host
			r.Conn, err = new(net.Dialer).DialContext(ctx, "tcp", e.Namespace())
			return r, err
		},
	}
}

// spell writes out encoded values with their types, and a map's entries in order.
func spell(encoded []byte) (values []string) {
	for len(encoded) > 0 {
		var value []byte
		value, encoded = decode.Cut(encoded)
		switch code := value[0]; {
		case code == describedCode:
			values = append(values, strings.Join(spell(value[1:]), ":"))
		case code&0xef == list8Code || code&0xef == list8Code+1:
			members := spell(content(value)[1+3*(code>>4%2):])
			if code&1 == 1 {
				var entries []string
				for pair := range slices.Chunk(members, 2) {
					entries = append(entries, pair[0]+"="+pair[1])
				}
				members = slices.Sorted(slices.Values(entries))
			}
			values = append(values, "["+strings.Join(members, " ")+"]")
		case code >= 0xa0:
			values = append(values, fmt.Sprintf("%x%q", code&0xef, content(value)))
		case code == 0x43 || code == 0x52 || code == 0x70:
			values = append(values, "uint") // handles, counts and windows, which follow from the order of calls
		default:
			values = append(values, fmt.Sprintf("%x", value))
		}
	}
	return values
}

// varying is what may differ: names that are made up, the time, and who the client is.
var varying = regexp.MustCompile(strings.Join([]string{
	`(^531[02]:\[a1)"[^"]*"`,                  // the container's id, a link's name
	`(^5314:\[uint uint a0)"(?:[^"\\]|\\.)*"`, // a delivery's tag
	`(a1")[^"]*reply-to-[0-9a-f-]{36}`,        // where replies go
	`(a1")[0-9a-f-]{36}"`,                     // a request's id
	`(&sig=)[^&]*&se=\d+`,                     // which the emulator checks
	`(a1"expiration"=a1")\d{10}`,
	`(a3"(?:product|version)"=a1")[^"]*`,
	`(a3"user-agent"=a1"application )[^"]*`,
}, "|"))

// frames returns each different frame that was sent, up to the goodbyes.
func (r *recording) frames() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := map[string]bool{"url " + r.url: true}
	for rest := r.sent; len(rest) > 0; rest = rest[frameSize(rest):] {
		frame := string(rest[:frameHeader])
		if !bytes.HasPrefix(rest, []byte("AMQP")) {
			frame = varying.ReplaceAllString(strings.Join(spell(rest[frameHeader:frameSize(rest)]), " "), "$1$2$3$4$5$6$7$8*")
		}
		const detach, end, closing = "5316:", "5317:", "5318:"
		if !strings.HasPrefix(frame, detach) && !strings.HasPrefix(frame, end) && !strings.HasPrefix(frame, closing) {
			seen[frame] = true
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestBatonSendsWhatTheOfficialSDKSends(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, nil)
	send(t, e, "0", 3)
	key, _ := clean.Pairs(e.ConnectionString())
	ready := signWithKey(key["sharedaccesskeyname"], key["sharedaccesskey"], "sb://"+e.Namespace()+"/")
	then := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	starts := []struct {
		link     Link
		official azeventhubs.StartPosition
	}{
		{Link{Sequence: -1, Plain: true}, azeventhubs.StartPosition{Earliest: new(true)}},
		{Link{Offset: "0", OwnerLevel: 1}, azeventhubs.StartPosition{Offset: new("0")}},
		{Link{Offset: "0", Replay: true, OwnerLevel: 2}, azeventhubs.StartPosition{Offset: new("0"), Inclusive: true}},
		{Link{Sequence: 1, OwnerLevel: 3}, azeventhubs.StartPosition{SequenceNumber: new(int64(1))}},
		{Link{Sequence: -1, Time: then.Add(time.Millisecond), OwnerLevel: 1 << 41}, azeventhubs.StartPosition{EnqueuedTime: &then}},
	}
	for name, target := range map[string]Target{
		"a key for an emulator": {ConnectionString: e.ConnectionString()},
		"a key":                 {ConnectionString: strings.Replace(e.ConnectionString(), "UseDevelopmentEmulator=true", "UseDevelopmentEmulator=false", 1)},
		"a signature":           {ConnectionString: "Endpoint=sb://" + e.Namespace() + "/;SharedAccessSignature=" + ready.text},
		"a credential":          {Namespace: e.Namespace(), Credential: testrig.NewCredential("token", time.Hour)},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context() // with a deadline, the SDK would add a server-timeout
			var ours, theirs recording
			official, err := azeventhubs.NewConsumerClientFromConnectionString(target.ConnectionString, e.HubName(), "$Default", theirs.options(e))
			if target.Credential != nil {
				official, err = azeventhubs.NewConsumerClient(target.Namespace, e.HubName(), "$Default", target.Credential, theirs.options(e))
			}
			testrig.Check(t, err)
			defer func() { _ = official.Close(ctx) }()
			target.Name, target.ClientOptions = e.HubName(), ours.options(e)
			b := open(t, target)

			hub, err := b.Hub(ctx)
			testrig.Check(t, err)
			end, err := b.Partition(ctx, "0")
			testrig.Check(t, err)
			h, err := official.GetEventHubProperties(ctx, nil)
			testrig.Check(t, err)
			p, err := official.GetPartitionProperties(ctx, "0", nil)
			testrig.Check(t, err)
			if !cmp.Equal(hub, Hub{h.CreatedOn, h.PartitionIDs, h.GeoReplicationEnabled}) ||
				end != (Partition{p.BeginningSequenceNumber, p.LastEnqueuedSequenceNumber, p.LastEnqueuedOffset, p.LastEnqueuedOn, p.IsEmpty}) {
				t.Errorf("got %+v and %+v; the SDK has %+v and %+v", hub, end, h, p)
			}
			for _, start := range starts {
				testrig.Until(t, "the last link has gone", func() bool { return len(e.Links()) == 0 })
				options := &azeventhubs.PartitionClientOptions{StartPosition: start.official}
				if start.link.Partition = "0"; !start.link.Plain {
					options.OwnerLevel = &start.link.OwnerLevel
				}
				partition, err := official.NewPartitionClient("0", options)
				testrig.Check(t, err)
				want, err := partition.ReceiveEvents(ctx, 1, nil)
				testrig.Check(t, err)
				testrig.Check(t, partition.Close(ctx))
				reading, stop := context.WithCancel(ctx)
				got := testrig.Receive(t, "an event", follow(reading, b, start.link).events)
				stop()
				if !reflect.DeepEqual(got.EventData, want[0].EventData) || got.Offset != want[0].Offset || !bytes.Equal(got.RawAMQPMessage.DeliveryTag, want[0].RawAMQPMessage.DeliveryTag) {
					t.Errorf("got %+v; the SDK has %+v", got, want[0])
				}
			}
			if want, got := theirs.frames(), ours.frames(); !slices.Equal(got, want) || len(got) < 20 {
				t.Errorf("of %d frames, only the SDK sends:\n%s\nand only Baton:\n%s", len(got), without(want, got), without(got, want))
			}
			if credential, ok := target.Credential.(*testrig.Credential); ok && len(slices.Compact(credential.Scopes())) != 1 {
				t.Errorf("the scopes differ: %q", credential.Scopes())
			}
		})
	}
}

func without(frames, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(frames), func(frame string) bool { return slices.Contains(others, frame) }), "\n")
}
