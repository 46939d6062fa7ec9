package cluster

import (
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// witness notes what the API server's responses give away: its time, and the
// addresses in its certificate. Guests' clocks and ours may be days off.
type witness struct {
	mu        sync.Mutex
	date      time.Time
	received  time.Time
	certAddrs []netip.Addr
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (w *witness) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil {
			w.note(response)
		}
		return response, err
	})
}

func (w *witness) note(response *http.Response) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// An error page may be a proxy's, with the proxy's time.
	date, err := http.ParseTime(response.Header.Get("Date"))
	if err == nil && response.StatusCode < http.StatusMultipleChoices {
		w.date, w.received = date, time.Now()
	}
	if w.certAddrs == nil && response.TLS != nil && len(response.TLS.PeerCertificates) > 0 {
		for _, ip := range response.TLS.PeerCertificates[0].IPAddresses {
			addr, _ := netip.AddrFromSlice(ip)
			w.certAddrs = append(w.certAddrs, addr.Unmap())
		}
	}
}

// now is the API server's time, or zero if it has never given it. The header is
// rounded down and takes time to arrive, so this errs on the early side.
func (w *witness) now() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.date.IsZero() {
		return time.Time{}
	}
	return w.date.Add(time.Since(w.received))
}

func (w *witness) addrs() []netip.Addr {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.certAddrs
}
