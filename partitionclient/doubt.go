package partitionclient

import "context"

// raiseDoubt takes back the buffer and the link, and holds back the handler, until
// the store confirms the ownership.
func (c *Client) raiseDoubt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.doubts++
	c.doubt.Store(true)
	c.terminus.discard()
	c.reopen()
}

// settleDoubt asks the store, and ends the doubt unless a new one came up meanwhile.
func (c *Client) settleDoubt(ctx context.Context) error {
	if !c.doubt.Load() {
		return nil
	}
	if err := c.confirming.Take(ctx); err != nil {
		return err
	}
	defer c.confirming.Yield()
	c.mu.Lock()
	doubts := c.doubts
	c.mu.Unlock()
	if !c.doubt.Load() {
		return nil
	}
	if err := c.confirm(ctx); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.doubt.Store(c.doubts != doubts)
	return nil
}

// confirm asks the store about the ownership, and ends the tenure if it has moved.
func (c *Client) confirm(ctx context.Context) error {
	owned, err := c.config.Confirm(ctx)
	if err == nil && !owned {
		return c.lose("its record names another owner")
	}
	return err
}

// awaitLease blocks while the lease is out or the ownership is in doubt, and
// reports whether work on delivered events may go on.
func (c *Client) awaitLease() bool {
	for backoff := c.backoff(); c.work.Err() == nil; {
		// In this order: the doubts of a pause are raised before it ends.
		switch {
		case !c.config.Lease.Held():
			_, resumed := c.config.Lease.Term()
			select {
			case <-resumed:
			case <-c.work.Done():
			}
		case !c.doubt.Load():
			return true
		case c.settleDoubt(c.work) != nil:
			backoff.Wait(c.work)
		}
	}
	return false
}
