package poster

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/dispatch"
	"github.com/ehbaton/baton/processor"
)

// waits has each partition's latest Retry-After. One ends with its tenure, so that suspend and
// resume get a partition out of a wait that was asked for by mistake.
type waits struct {
	mu          sync.Mutex
	byPartition map[string]wait
}

type wait struct {
	epoch int64
	until time.Time
	why   error
}

// note returns why, with the delay if there is one.
func (w *waits) note(from processor.Partition, delay time.Duration, why error) error {
	if delay <= 0 {
		return why
	}
	next := wait{from.Epoch, time.Now().Add(delay), failure(why.Error() + ", with a Retry-After of " + delay.Round(time.Second).String())}
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := w.byPartition[from.ID]; last.epoch != next.epoch || last.until.Before(next.until) {
		w.byPartition[from.ID] = next
	}
	return next.why
}

// await returns nil once a request may be made, or else the handler's result.
func (w *waits) await(ctx context.Context, from processor.Partition) error {
	for {
		w.mu.Lock()
		current := w.byPartition[from.ID] // a concurrent request may have made it longer
		w.mu.Unlock()
		if current.epoch != from.Epoch || time.Until(current.until) <= 0 {
			return nil
		}
		if err := dispatch.Pause(ctx, current.until, current.why); err != nil {
			return err
		}
	}
}

// retryAfter reads seconds or a date, and returns zero for anything else. A date is compared
// with the reply's own, if it has one, since the receiver's clock may differ from ours.
func retryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	if strings.Trim(text, "0123456789") == "" {
		seconds, _ := strconv.ParseUint(text, 10, 32) // zero for no text, and the largest for too many digits
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return max(0, until.Sub(now))
}
