package cluster

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// answer gives the clock a response from a server that is so far ahead, after it has been under way for a while.
func answer(c *serverClock, ahead, underWay time.Duration) {
	sent := time.Now()
	header := http.Header{"Date": {sent.Add(ahead).UTC().Format(http.TimeFormat)}}
	time.Sleep(underWay)
	c.note(&http.Response{StatusCode: http.StatusOK, Header: header}, sent)
}

func wantAhead(t *testing.T, c *serverClock, want time.Duration) {
	t.Helper()
	if got := time.Until(c.now()); got > want || got < want-1100*time.Millisecond {
		t.Fatalf("it is %s ahead, want %s or up to a second less", got, want)
	}
}

func TestTimeIsTheAPIServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c serverClock
		if !c.now().IsZero() {
			t.Error("it knows the time before any response")
		}
		answer(&c, -time.Hour, 0)
		c.note(&http.Response{StatusCode: http.StatusBadGateway,
			Header: http.Header{"Date": {"Tue, 01 Jan 2030 00:00:00 GMT"}}}, time.Now())
		wantAhead(t, &c, -time.Hour)
		// A response that was held up says nothing against the clock.
		answer(&c, -time.Hour, 9*time.Second)
		wantAhead(t, &c, -time.Hour)
		for _, step := range []time.Duration{3 * time.Hour, -3 * time.Hour} {
			answer(&c, step, 0)
			wantAhead(t, &c, step)
		}
	})
}

func TestTheSlowestOfTwoClocksCounts(t *testing.T) {
	for _, apart := range []time.Duration{3 * time.Second, 8 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			var c serverClock
			for i := range 200 {
				time.Sleep(1370 * time.Millisecond)
				answer(&c, time.Duration(min(i%5, 1))*apart, 20*time.Millisecond)
				if i < 5 {
					continue
				}
				wantAhead(t, &c, 0)
			}
			// The slow server is put right.
			for range 14 {
				time.Sleep(checkInterval)
				answer(&c, apart, 0)
			}
			wantAhead(t, &c, apart)
		})
	}
}
