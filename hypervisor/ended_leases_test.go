package hypervisor

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func TestEndedLeasesAreRemembered(t *testing.T) {
	start, addr := time.Now(), netip.MustParseAddr("192.0.2.5")
	leased := func(name string, life time.Duration) inventory.Records {
		lease := inventory.Lease{Addr: addr, Name: name, Expiry: start.Add(life)}
		return inventory.Records{Networks: []inventory.Network{{Leases: []inventory.Lease{lease}}}}
	}
	failure := errors.New("it does not answer")
	unreadLeases := inventory.Records{Networks: []inventory.Network{{LeasesErr: failure}}}
	const ended, none = "[192.0.2.5]", "[]"
	for label, c := range map[string]struct {
		first, second inventory.Records
		want          string
	}{
		"renewed":          {leased("a", time.Hour), leased("a", 2*time.Hour), none},
		"named":            {leased("", time.Hour), leased("a", time.Hour), none},
		"renamed":          {leased("a", time.Hour), leased("b", time.Hour), ended},
		"left nameless":    {leased("a", time.Hour), leased("", time.Hour), ended},
		"released":         {leased("a", time.Hour), inventory.Records{}, ended},
		"about to run out": {leased("a", 61*time.Second), leased("a", 61*time.Second), ended},
		"source unread":    {leased("a", time.Hour), inventory.Records{Err: failure}, none},
		"leases unread":    {leased("a", time.Hour), unreadLeases, none},
	} {
		var memory endedLeases
		memory.update(c.first, start)
		changed := start.Add(time.Minute)
		memory.update(c.second, changed)
		if got := fmt.Sprint(memory.update(c.second, changed.Add(endedLeaseMemory-time.Second))); got != c.want {
			t.Errorf("%s: got %s, want %s", label, got, c.want)
		}
		if got := memory.update(c.second, changed.Add(endedLeaseMemory)); len(got) > 0 {
			t.Errorf("%s: %s is never forgotten", label, got)
		}
	}
}
