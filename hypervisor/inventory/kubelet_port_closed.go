package inventory

import "slices"

// RefusesKubeletPort reports whether one of the host's own addresses refuses a connection to the kubelet's
// port. Something uses that address then, with or without a lease. It is for the screens alone.
func (inv *Inventory) RefusesKubeletPort(h *Host) bool {
	isRefusal := func(a PortAnswer) bool { return a.Outcome == Refused && h.Holds(a.Addr) }
	return slices.ContainsFunc(inv.KubeletAnswers(h), isRefusal)
}
