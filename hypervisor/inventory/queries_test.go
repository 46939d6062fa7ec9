package inventory_test

import (
	"net/netip"
	"testing"

	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestAListingAsksNobodyForAGateway(t *testing.T) {
	lab := fixture.New()
	lab.Options.EveryNetwork = true
	vm := lab.VM("router", fixture.Home)
	lab.Probes().Kernel.Heard = map[string][]netip.Addr{vm.MAC: fixture.Addrs("192.0.2.1", "192.0.2.7")}
	if got := lab.Join().HeardProbes(); len(got) != 1 || got[0].Addr.String() != "192.0.2.7" {
		t.Errorf("got %v", got)
	}
}
