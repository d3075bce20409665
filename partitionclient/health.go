package partitionclient

import (
	"errors"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

// health is what a tenure knows of its link and its faults. It is guarded by Client.mu.
type health struct {
	end    broker.Partition // at the latest probe
	probed bool
	// cut is the position received, if the latest probe did not find it in the log.
	// cutShort says that the log ended before it.
	cut      records.Position
	cutShort bool

	// Of the current link. Each time is zero until it has happened.
	opened, firstEvent time.Time
	level              int64
	backedUp           bool // it waits for room in the buffer

	everOpened bool
	// fenceUntil keeps the epoch as the owner level although the group yields.
	fenceUntil time.Time

	silence silence
	unused  records.Unused
	// replay asks the next link to start one event early, unless that event has
	// turned out to be undecodable.
	replay, cannotReplay bool

	blindProbes  int // failures in a row
	blindAt      int64
	blindSince   time.Time // since when blindAt has been the last event received
	blindReopens int

	taken bool // the application has the client

	trouble error // with the start or the link
	// cutOff says that another instance might not have that trouble.
	cutOff bool

	unsaved   error
	holds     int
	lastError error
}

func (h *health) noteOpen() {
	if h.everOpened = true; h.opened.IsZero() {
		h.opened = time.Now()
	}
}

func (h *health) noteFirstEvent() {
	h.noteOpen()
	h.firstEvent = time.Now()
}

// watch looks for what changes with no error on the link: the partition's end, the
// hub, and the owner level that the group needs.
func (c *Client) watch() {
	// Spread over all the hub's partitions, the probes of a whole fleet keep to
	// one instance's pace.
	spread := func() time.Duration {
		hub, _ := c.config.Broker.Known()
		return hub.ProbeRound()
	}
	next := time.Now().Add(rand.N(spread() + 1))
	for retry.Sleep(c.live, min(c.config.Timings.LinkQuiet(), time.Until(next))) {
		hub, _ := c.config.Broker.Known()
		err := c.followHub(hub, false)
		c.checkSilence()
		c.checkLevel()
		if err == nil && !time.Now().Before(next) {
			if c.config.Lease.Held() {
				err = c.checkEnd()
			}
			next = time.Now().Add(max(c.config.Timings.Probe, spread()))
		}
		if err != nil {
			c.endFor(err)
			return
		}
	}
}

// warn logs a fault that may last, at growing intervals.
func (c *Client) warn(message string, fields ...zap.Field) {
	c.config.Spacing.Warn(c.log, c.config.Partition, message, fields...)
}

func (c *Client) report(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.health.lastError = err
}

// noteTrouble records a failure of the start or the link.
func (c *Client) noteTrouble(message string, err error, cutOff bool) {
	c.mu.Lock()
	c.health.trouble, c.health.lastError, c.health.cutOff = err, err, cutOff
	c.mu.Unlock()
	c.warn(message, zap.Error(err))
}

func (c *Client) noteSave(err error) {
	c.mu.Lock()
	c.health.unsaved = err
	if err != nil {
		c.health.lastError = err
	}
	c.mu.Unlock()
	if err != nil && !errors.Is(err, ErrDisconnected) {
		c.warn("could not save the checkpoint; retrying", zap.Error(err))
	}
}
