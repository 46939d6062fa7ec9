package inventory

import "net/netip"

// probeResults is what the resolver, the guests and the kernel have said, with the results in a fixed order.
type probeResults struct {
	Probes
	byQuery map[Query]Result
}

func newProbeResults(p Probes) probeResults {
	p.Results = sorted(p.Results, func(a, b Result) int { return a.Compare(b.Query) })
	results := probeResults{Probes: p, byQuery: make(map[Query]Result, len(p.Results))}
	for _, r := range p.Results {
		results.byQuery[r.Query] = r
	}
	return results
}

func (p *probeResults) ofKind(kind QueryKind) []Result {
	return filter(p.Results, func(r Result) bool { return r.Kind == kind })
}

// subnetsOn returns the subnets in which this machine has an address on a bridge.
func (p *probeResults) subnetsOn(bridge string) []netip.Prefix {
	return find(p.Kernel.Bridges, func(b Bridge) bool { return b.Name == bridge }).Addrs
}
