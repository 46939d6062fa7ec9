package inventory

import "net/netip"

// probeResults is what the resolver, the guests and the kernel have said, with the results in a fixed order.
type probeResults struct {
	Probes
	byQuery map[Query]Result
	// namesAt has the names that the resolver has pointed at each address.
	namesAt map[netip.Addr][]string
}

func newProbeResults(p Probes) probeResults {
	p.Results = sorted(p.Results, func(a, b Result) int { return a.Compare(b.Query) })
	results := probeResults{Probes: p, byQuery: make(map[Query]Result, len(p.Results)), namesAt: map[netip.Addr][]string{}}
	for _, r := range p.Results {
		results.byQuery[r.Query] = r
		for _, addr := range r.Addrs {
			if r.Kind == AddressesOf {
				results.namesAt[addr] = append(results.namesAt[addr], r.Name)
			}
		}
	}
	return results
}

func (p *probeResults) ofKind(kind QueryKind) []Result {
	return filter(p.Results, func(r Result) bool { return r.Kind == kind })
}

func (p *probeResults) addressesOf(name string) []netip.Addr {
	return p.byQuery[Query{Kind: AddressesOf, Name: name}].Addrs
}

// subnetsOn returns the subnets in which this machine has an address on a bridge.
func (p *probeResults) subnetsOn(bridge string) []netip.Prefix {
	return find(p.Kernel.Bridges, func(b Bridge) bool { return b.Name == bridge }).Addrs
}
