package probe

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func csrFor(node string) CSR {
	return CSR{Node: node, Queries: []inventory.Query{addressesOf(node + ".home.test")}}
}

func wantRequest(t *testing.T, needs Needs, want request, isWanted bool) {
	t.Helper()
	if slices.Contains(needs.requests(), want) != isWanted {
		t.Errorf("%+v is requested: %t, want %t", want, !isWanted, isWanted)
	}
}

func TestARealNodeComesBeforeAFlood(t *testing.T) {
	lab := fixture.New()
	lab.Probes()
	lab.VM("lab_worker_7", fixture.Home)
	lab.VM("nameless_", fixture.Home).Reserve("", "192.0.2.10")
	reverse := request{inventory.Query{Kind: inventory.NamesOf, Addr: netip.MustParseAddr("192.0.2.10")}, likely}
	passing, again := csrFor("passing"), csrFor("worker-7")
	passing.WouldPass, again.Queries = true, []inventory.Query{addressesOf("more.home.test")}
	needs := Needs{Inventory: lab.Join(), CSRs: []CSR{csrFor("worker-7"), again, passing}}
	wantRequest(t, needs, reverse, false)

	for i := range 100 {
		needs.CSRs = slices.Insert(needs.CSRs, 0, csrFor(fmt.Sprint("worker-", 100+i)))
	}
	wantRequest(t, needs, reverse, true)
	for name, want := range map[string]priority{
		"passing": urgent, "worker-7": likely, "more": unlikely, "worker-100": unlikely,
	} {
		wantRequest(t, needs, request{addressesOf(name + ".home.test"), want}, true)
	}
}

func TestOnlyAScreenAsksForWhatTheKernelHasHeard(t *testing.T) {
	lab, heard := fixture.New(), fixture.Addrs("192.0.2.50")
	vm := lab.VM("static", fixture.Home)
	lab.Probes().Kernel.Heard = map[string][]netip.Addr{vm.MAC: heard}
	probe := request{inventory.Query{Kind: inventory.WhoAnswers, Addr: heard[0]}, likely}
	for _, forScreen := range []bool{false, true} {
		wantRequest(t, Needs{Inventory: lab.Join(), ForScreen: forScreen}, probe, forScreen)
	}
}

func TestOnlyProofsLookUpANameThatOnlyItsNodeGives(t *testing.T) {
	lab := fixture.New()
	lab.Probes()
	vm := lab.VM("vm_", fixture.Home).Lease("", "192.0.2.10")
	vm.Domain().NICs[0].Port = "tap0"
	lab.Node("worker", vm.UUID, "192.0.2.10")
	lookup := request{addressesOf("worker.home.test"), likely}
	for _, forProofs := range []bool{false, true} {
		wantRequest(t, Needs{Inventory: lab.Join(), ForProofs: forProofs}, lookup, forProofs)
	}
	// The result that takes the name must not end the query, or the name would come back.
	lab.Resolves("worker.home.test", "192.0.2.11")
	wantRequest(t, Needs{Inventory: lab.Join(), ForProofs: true}, lookup, true)
}

func TestEachRequesterReplacesOnlyItsOwnQueries(t *testing.T) {
	p := &Prober{
		settings: Settings{Resolver: true},
		lookups:  newScheduler(nil, lookupLimits), probes: newScheduler(nil, probeLimits),
		handshakes: newScheduler(nil, probeLimits),
	}
	wantNeeded := func(want ...inventory.Query) {
		t.Helper()
		if got := slices.Concat(p.lookups.needed, p.probes.needed); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	csr, forPatch := csrFor("a"), addressesOf("b.home.test")
	needs := Needs{Inventory: fixture.New().Join(), CSRs: []CSR{csr}}
	p.AskForPatches([]inventory.Query{forPatch, {Kind: inventory.WhoAnswers}})
	if waiting := p.Ask(needs); !waiting {
		t.Error("it does not wait for a first result")
	}
	wantNeeded(csr.Queries[0], forPatch)
	needs.Statuses = inventory.QueryStatuses{csr.Queries[0]: {}}
	if waiting := p.Ask(needs); waiting {
		t.Error("it waits for a query that has ended")
	}
	p.AskForPatches(nil)
	wantNeeded(csr.Queries[0])
}
