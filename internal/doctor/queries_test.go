package doctor

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestWhatIsFoundByAsking(t *testing.T) {
	static := func(s *setUp) {
		s.VM("static_", fixture.Home).Answers("192.0.2.80")
		s.Resolves("s.home.test", "192.0.2.80")
	}
	for want, change := range map[string]func(s *setUp){
		"resolver ok node names are looked up in home.test; the resolver says that domain static_ is s.home.test": static,
		"so far, domain static_ has 192.0.2.80 from its answer on the wire":                                       static,
		"leases ok": static,
		"resolver warning it hangs": func(s *setUp) {
			s.statuses = map[inventory.Query]inventory.QueryStatus{{Kind: inventory.NamesOf}: {Failed: true, None: "it hangs"}}
		},
		"wire warning guests cannot be asked for their static addresses: no netlink allow it": func(s *setUp) {
			s.Probes().Kernel.Err = inventory.Problem{Found: "no netlink", Fix: "allow it"}
		},
		"wire fault this machine's addresses are not known": func(s *setUp) {
			s.Probes().Kernel, s.Probes().AsksGuests = inventory.Kernel{Err: os.ErrPermission}, false
		},
		"plug it in again: sudo ip link set tap0 master br0": func(s *setUp) {
			s.worker.Domain().NICs[0].Port, s.Probes().Kernel.Unplugged = "tap0", []string{"tap0"}
		},
		"dhcp warning": func(s *setUp) {
			s.Probes()
			s.noDHCP, s.Network(fixture.Home).Leases = true, nil
		},
	} {
		s := healthy()
		change(s)
		var got strings.Builder
		r := s.diagnose()
		for _, c := range r.Checks {
			fmt.Fprintln(&got, c.Name, c.Status, c.Message, c.Fix, c.Command)
		}
		isFault := strings.Contains(want, "plug") || strings.Contains(want, "fault")
		if !strings.Contains(got.String(), want) || (r.Faults > 0) != isFault {
			t.Errorf("want %q in:\n%s", want, &got)
		}
	}
}
