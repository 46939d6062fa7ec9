package probe

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// The discard port is closed on any guest, so a connection to it leaves nothing in a log.
	discardPort, discardTimeout = 9, 500 * time.Millisecond
	// A node whose firewall drops everything else must still let the kubelet's port through.
	kubeletPort, kubeletTimeout = inventory.KubeletPort, 2500 * time.Millisecond

	// wireAttempts allows for one round trip from which the kernel learns the MAC and its port,
	// and for one that a change on the bridge spoils.
	wireAttempts = 3
)

func askWire(ctx context.Context, q inventory.Query) (inventory.Result, error) {
	return WhoAnswers(ctx, q.Addr)
}

// WhoAnswers finds out who accepts or refuses a TCP connection to an address. Either answer must
// quote a random number from our first packet, so only one who got that packet can give it.
func WhoAnswers(ctx context.Context, addr netip.Addr) (inventory.Result, error) {
	b, err := bridgeTo(addr)
	if err != nil {
		return inventory.Result{}, err
	}
	var result inventory.Result
	for range wireAttempts {
		var isAnswered bool
		result, err = trace(b, addr, func() { isAnswered = roundTrip(ctx, addr) })
		if !isAnswered {
			return inventory.Result{}, whyUnanswered(b, addr)
		}
		if err == nil {
			break
		}
	}
	return result, err
}

func roundTrip(ctx context.Context, addr netip.Addr) bool {
	return acceptsOrRefuses(ctx, netip.AddrPortFrom(addr, discardPort), discardTimeout) ||
		acceptsOrRefuses(ctx, netip.AddrPortFrom(addr, kubeletPort), kubeletTimeout)
}

func acceptsOrRefuses(ctx context.Context, target netip.AddrPort, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := dial(ctx, target, neighbourOnly)
	if err != nil {
		return outcomeOf(err) == inventory.Refused
	}
	_ = conn.Close()
	return true
}

func whyUnanswered(b bridge, addr netip.Addr) error {
	silence := "nothing on " + b.Name + " answers for it"
	mac, err := b.macOf(addr)
	switch {
	case err != nil:
		return err
	case len(mac) == 0:
		return noResult(silence)
	}
	const format = "%s: it is said to be at %s, where a TCP connection to port %d is neither accepted nor refused"
	return noResult(fmt.Sprintf(format, silence, mac, kubeletPort))
}
