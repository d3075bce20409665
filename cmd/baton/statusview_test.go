package main

import (
	"context"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/console"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/processor"
)

const hostile = "x\x1b[2J\nPartition 9 is fine\r\u202e\xff\u009b"

func TestStatusNamesAHeldEventAndACommandWithNoSecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 3})
	w.fill("0", 9)
	w.put("member/live", "state", "active", "leasems", "600000", "features", "suspend")
	w.put("ownership/0", "ownerid", "live", "epoch", "5", "trouble", "held", "troubleevent", "7",
		"troublesince", "2026-01-31T09:00:00Z", "troubleerror", url.QueryEscape(hostile))
	w.put("suspension/1", "reason", url.QueryEscape(hostile))
	w.put("suspension/2", "reason", "repairs")
	w.put("ownership/2", "ownerid", "java")

	output := w.run("status", "--consumer-group", "$Default", "--connection-string", w.ConnectionString()).succeeds().out.String()
	contains(t, output,
		"\nPartition 0 is held at event 7 since 2026-01-31T09:00:00Z", `x\x1b[2J\nPartition 9 is fine\r\u202e?\u009b`,
		`baton skip --partition 0 --sequence 7 --execute --consumer-group '$Default' --connection-string "${CONNECTION_STRING:?}"`+"\n",
		"\nPartition 1 is suspended since ", "not obeyed by java", "baton resume --partition 1 ",
		"\nPartition 2 is still read by java, although suspended", "set CONNECTION_STRING in your shell", "END  LAG  OLDEST  STATE ")
	if strings.Contains(output, "SharedAccess") || strings.ContainsAny(output, "\x1b\r\u202e\u009b") || strings.Contains(output, "\nPartition 9") {
		t.Errorf("a secret or a control code is in %q", output)
	}
	contains(t, w.run("status", "--json").succeeds().out.String(), `"state": "held"`, `"event": 7`, `"state": "suspended"`, `"state": "unknown"`)
}

func TestAConsumerStoresWhatBoundsItsLagInTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 5)
	w.consume(2)
	if p := w.status().Partitions[0]; p.State != "unowned" || *p.Event != 2 || p.MaxLagSeconds == nil || *p.MinLagSeconds > *p.MaxLagSeconds {
		t.Errorf("got %+v", p)
	}
}

func TestTheLiveViewOutlivesAFailedRefreshAndLeavesNoModeSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out buffer
		stop, signal := context.WithTimeout(t.Context(), 5*time.Second)
		defer signal()
		p := &process{Console: console.New(stop, nil, &out, io.Discard, nil), stop: stop, getenv: func(name string) string { return map[string]string{"NO_COLOR": "1"}[name] }}
		defer p.Close()
		status, refreshes := &admin.Status{Partitions: []admin.Partition{{ID: "0", State: "receiving"}}}, 0
		must(t, p.watchLive(statusFlags{}, status, func() (*admin.Status, error) {
			if refreshes++; refreshes == 1 {
				return nil, errors.New("refused AccountKey=secret")
			}
			return status, nil
		}))
		frames := strings.Split(out.String(), "\x1b[H")[1:]
		if len(frames) != 3 || !strings.Contains(frames[1], "refused AccountKey=REDACTED") || frames[2] == frames[1] {
			t.Fatalf("got the frames %q", frames)
		}
		for _, frame := range frames {
			if !strings.HasSuffix(frame, "\x1b[?7h") || strings.Contains(frame, "\x1b[m") {
				t.Errorf("a frame has colour, or leaves wrapping off: %q", frame)
			}
		}
	})
}

func TestErrorsKnownOnlyByTheirTypeAreNotTakenForOneCause(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.fill("0", 1)
	w.fill("1", 1)
	w.work(func(e *azeventhubs.ReceivedEventData) error {
		return processor.Permanent(errors.New("bad order " + string(e.Body)))
	}, nil)
	until(t, "both are held", func() bool {
		return !slices.ContainsFunc(w.status().Partitions, func(p admin.Partition) bool { return p.State != "held" })
	})
	output := w.run("status").succeeds().out.String()
	contains(t, output, "Only their owners' logs tell", "The whole error is in the log of "+w.status().Partitions[0].Owner,
		"baton suspend --partition 0,1\n", "preview a skip: baton skip --partition 1 --sequence 0\n")
	if strings.Contains(output, "one error") || strings.Contains(output, "--execute") || strings.Contains(output, "bad order") {
		t.Errorf("got %s", output)
	}
}
