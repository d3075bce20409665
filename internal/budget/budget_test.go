package budget

import (
	"math"
	"slices"
	"testing"
)

func TestTenuresShareEquallyAndReleaseWhatTheyHad(t *testing.T) {
	p := NewPool(900)
	want := func(share, used int64) {
		t.Helper()
		if p.Share() != share || p.Used() != used {
			t.Errorf("got a share of %d with %d used; want %d with %d", p.Share(), p.Used(), share, used)
		}
	}
	ten := func() int64 { return 10 }
	first, second, third := p.Join(ten), p.Join(ten), p.Join(func() int64 { return 5000 })
	want(300, 5020)
	third()
	want(450, 20)
	first()
	second()
	want(900, 0)
}

func TestCreditFollowsTheRoomAndTheSizeOfEvents(t *testing.T) {
	for name, c := range map[string]struct {
		account        Account
		marks          bool
		buffered, want int
	}{
		"size unknown":                       {Account{}, false, 0, 1},
		"small events, twice the prefetch":   {Account{mean: 1}, false, 0, 200},
		"a buffer of the prefetch":           {Account{mean: 1, Buffered: 100}, false, 100, 100},
		"a buffer of less":                   {Account{mean: 1, Buffered: 60}, false, 60, 140},
		"too little to be worth asking":      {Account{mean: 1, Buffered: 101}, false, 101, 0},
		"large events, up to the share":      {Account{mean: 100}, false, 0, 10},
		"buffer and hands both count":        {Account{mean: 100, Buffered: 200, InHand: 200}, true, 2, 6},
		"little room, but an empty buffer":   {Account{mean: 100, InHand: 800}, true, 0, 2},
		"an event beyond the share":          {Account{mean: 5000}, true, 0, 1},
		"a handler that has its share":       {Account{mean: 5000, InHand: 5000}, true, 0, 0},
		"an application that may never mark": {Account{mean: 5000, InHand: 5000}, false, 0, 1},
		"one that has an event waiting":      {Account{mean: 5000, Buffered: 5000}, false, 1, 0},
	} {
		c.account.seen = horizon
		if got := c.account.Credit(Limits{Share: 1000, Prefetch: 100, Marks: c.marks}, c.buffered); got != c.want {
			t.Errorf("%s: got %d; want %d", name, got, c.want)
		}
	}
}

func TestABacklogEarnsFullCreditWithinFourRoundTrips(t *testing.T) {
	var a Account
	var credits []int
	for range 5 {
		credit := a.Credit(Limits{Share: 1 << 30, Prefetch: 2500}, 0)
		credits = append(credits, credit)
		for range credit {
			a.Observe(1000)
		}
	}
	if want := []int{1, 6, 42, 294, 5000}; !slices.Equal(credits, want) {
		t.Errorf("got %v; want %v", credits, want)
	}
}

func TestARareLargeEventDoesNotThrottleSmallOnes(t *testing.T) {
	var a Account
	for i := range 1001 {
		if i%100 == 0 {
			a.Observe(1_000_000)
		} else {
			a.Observe(1000)
		}
	}
	if got := a.Credit(Limits{Share: 3_000_000, Prefetch: 300}, 0); got < 150 {
		t.Errorf("got a credit of %d just after a large event", got)
	}
}

func TestALinkGoesOnlyIfItsCreditWouldAddMuchToAnExcess(t *testing.T) {
	limits := Limits{Share: 1000, Prefetch: 100}
	for name, c := range map[string]struct {
		account Account
		credit  int
		want    bool
	}{
		"large events that are taken in time": {Account{mean: 1, last: 400, Buffered: 1200}, 90, false},
		"large events that pile up":           {Account{mean: 1, last: 400, Buffered: 1200, InHand: 400}, 90, true},
		"one huge event among small ones":     {Account{mean: 1, last: 1, Buffered: 5000}, 90, false},
		"no credit left":                      {Account{mean: 1, last: 5000, Buffered: 5000}, 0, false},
	} {
		if got := c.account.Overrun(limits, c.credit); got != c.want || got && c.account.mean != c.account.last {
			t.Errorf("%s: got %t and %+v", name, got, c.account)
		}
	}
}

func TestTheLargestBudgetEndsNoLink(t *testing.T) {
	a, limits := Account{mean: 100, last: 100, Buffered: 1000}, Limits{Share: math.MaxInt64, Prefetch: 100}
	if credit := a.Credit(limits, 0); a.Overrun(limits, credit) || a.Outgrown(limits, 10) {
		t.Errorf("%+v is too much", a)
	}
}

func TestABufferIsEmptiedOnlyIfItsShareHasShrunk(t *testing.T) {
	for name, c := range map[string]struct {
		filledUnder, bytes int64
		buffered           int
		want               bool
	}{
		"far smaller":         {4000, 4000, 10, true},
		"a little smaller":    {1400, 1400, 10, false},
		"still enough":        {4000, 900, 10, false},
		"a single event":      {4000, 4000, 1, false},
		"an overrun's excess": {1000, 4000, 10, false},
	} {
		var a Account
		a.Credit(Limits{Share: c.filledUnder, Prefetch: 100}, 0)
		if a.Buffered = c.bytes; a.Outgrown(Limits{Share: 1000}, c.buffered) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
