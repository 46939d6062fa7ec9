package probe

import (
	"net/netip"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Flood is floodSize.
const Flood = floodSize

// Want is a query, and whether an approval needs a fresh result.
type Want struct {
	inventory.Query
	Urgent bool
}

// Want replaces the queries. Use Ask.
func (p *Prober) Want(wants []Want) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forPass = nil
	for _, w := range wants {
		r := request{w.Query, unlikely}
		if w.Urgent {
			r.priority = urgent
		}
		p.forPass = append(p.forPass, r)
	}
	p.isFlooded.Store(len(wants) > floodSize)
	p.schedule()
}

// Oversee is trace. Use Handshake.
func Oversee(addr netip.Addr, talk func()) (inventory.Result, error) {
	b, err := bridgeTo(addr)
	if err != nil {
		talk()
		return inventory.Result{}, err
	}
	return trace(b, addr, talk)
}
