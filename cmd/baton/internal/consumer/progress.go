package consumer

import (
	"context"
	"sync"
	"time"

	"github.com/ehbaton/baton/cmd/baton/internal/console"
	"github.com/ehbaton/baton/cmd/baton/internal/statusview"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/processor"
)

const redrawEvery = 250 * time.Millisecond

// showProgress keeps a bar below the log until hide is called, if the run has an end
// and standard error is a terminal that shows no events.
func (o Options) showProgress(c *console.Console, instance *processor.Processor) (hide func()) {
	_, onTerminal := c.ErrScreen()
	if o.Until == nil || !onTerminal || o.Posting == nil && c.WritesToTerminal() || o.Getenv("TERM") == "dumb" {
		return func() {}
	}
	shown, end := context.WithCancel(context.Background())
	var drawing sync.WaitGroup
	drawing.Go(func() {
		var bar statusview.Bar
		for retry.Sleep(shown, redrawEvery) {
			if p := instance.Status().Progress; p != nil {
				screen, _ := c.ErrScreen()
				c.Err.SetFooter(bar.Line(*p, time.Now(), screen.Columns))
			}
		}
		c.Err.SetFooter("")
	})
	return func() {
		end()
		drawing.Wait()
	}
}
