package cluster

import (
	"net/http"
	"sync"
	"time"

	"github.com/samber/lo"
)

const (
	// sameClock is how far two responses may differ and still count as one clock's.
	sameClock = time.Second
	// clockMemory is how long a clock counts after its last response.
	clockMemory = time.Minute
)

// serverClock tells the API server's time from the Date of its responses, since
// guests' clocks and ours may be days off.
//
// The servers behind a balancer may disagree. It then keeps to the slowest, which makes no
// silence seem longer than it is. It steps forward when that one has not answered for a
// minute, or at once when a time is later than every clock's so far, as after a suspend.
type serverClock struct {
	mu               sync.Mutex
	slowest, fastest clockSample
}

// clockSample says that a server's time was at least date when ours was at.
type clockSample struct{ date, at time.Time }

func (r clockSample) timeAt(ours time.Time) time.Time { return r.date.Add(ours.Sub(r.at)) }

// note takes in a response that has just come, to a request that was sent at that time.
func (c *serverClock) note(response *http.Response, sent time.Time) {
	date, err := http.ParseTime(response.Header.Get("Date"))
	// An error page may be a proxy's, with the proxy's time.
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// The header is rounded down and takes time to arrive, so the server's time is from date to latest.
	now := time.Now()
	latest := date.Add(time.Second + now.Sub(sent))
	sample := clockSample{date, now}
	if c.slowest.at.IsZero() || date.Sub(c.fastest.timeAt(now)) > sameClock {
		c.slowest, c.fastest = sample, sample
		return
	}
	if slowest := c.slowest.timeAt(now); slowest.After(latest) || now.Sub(c.slowest.at) > clockMemory {
		c.slowest = sample
	} else if date.Sub(slowest) <= sameClock {
		c.slowest = clockSample{lo.Latest(slowest, date), now}
	}
	if fastest := c.fastest.timeAt(now); now.Sub(c.fastest.at) > clockMemory {
		c.fastest = sample
	} else if !fastest.After(latest) {
		c.fastest = clockSample{lo.Latest(fastest, date), now}
	}
}

// timeAt is the server's time at one of ours, or zero if it has never given it. It errs on the early side.
func (c *serverClock) timeAt(ours time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slowest.at.IsZero() {
		return time.Time{}
	}
	return c.slowest.timeAt(ours)
}

func (c *serverClock) now() time.Time { return c.timeAt(time.Now()) }
