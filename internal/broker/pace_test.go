package broker

import (
	"slices"
	"testing"
	"time"
)

func TestCreditIsRaisedOnceHalfIsSpentAndStaysWithinTheSDKsLimit(t *testing.T) {
	for _, c := range []struct{ left, allowed, want int }{
		{98, 195, 0}, {98, 196, 98}, {0, 1, 1}, {0, 0, 0}, {0, 10_000, 5000}, {4688, 10_000, 312}, {4689, 10_000, 0},
	} {
		p := pace{left: c.left, size: 100, earlier: stretch{began: time.Now(), events: 1e6}}
		if got := p.topUp(c.allowed, 0, p.earlier.began); got != c.want {
			t.Errorf("with %d left of %d: got %d; want %d", c.left, c.allowed, got, c.want)
		}
	}
}

// The pipe serves credit in the order in which it was given, at 200 events of 10 KB a second.
func TestLinksOnANarrowPipeKeepItFullWithAShortQueueAndEndEqual(t *testing.T) {
	const links, perSecond = 32, 200
	paces, served, event := make([]pace, links), make([]int, links), []Message{{Bytes: make([]byte, 10_000)}}
	now, queue := time.Now(), []int{}
	ask := func(link, credit int) { queue = append(queue, slices.Repeat([]int{link}, credit)...) }
	for link := range paces {
		if paces[link] = newPace(now); link == 0 {
			paces[link].left = 600 // it had the pipe to itself
		}
		ask(link, paces[link].left)
	}
	for step := range 120 * perSecond {
		link := queue[0]
		queue, now = queue[1:], now.Add(time.Second/perSecond)
		paces[link].spend(event)
		if ask(link, paces[link].topUp(600, 20*time.Millisecond, now)); step < 60*perSecond {
			continue
		}
		if served[link]++; len(queue) > 2*perSecond || len(queue) < perSecond/2 {
			t.Fatalf("%d events are on their way", len(queue))
		}
	}
	if slices.Max(served) > 2*slices.Min(served) {
		t.Errorf("the links got %v", served)
	}
}

func TestTheLongestWaitIsForgottenOnceEventsComePromptly(t *testing.T) {
	var w longestWait
	now := time.Now()
	w.note(16*time.Second, now)
	w.note(2*time.Second, now)
	w.note(time.Millisecond, now.Add(30*time.Second))
	if soon, later := w.at(now.Add(30*time.Second)), w.at(now.Add(time.Minute)); soon != 16*time.Second || later != 0 {
		t.Errorf("got %s, and then %s", soon, later)
	}
}
