package metal3

import (
	"net/netip"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// clash looks for an address that someone else wrote for this running host, and that another
// machine claims. Nothing shows which of the two is right, so the entry stays and a person decides.
func (t *target) clash(entries []MachineAddress) (Plan, bool) {
	if isShutOff(t.host) {
		return Plan{}, false
	}
	for _, addr := range addrsOf(entries) {
		claimant := t.claimant(addr)
		if claimant == "" || t.isOurs(ipEntry(addr)) {
			continue
		}
		plan := outcome(Yield, "%s may be using %s, which this object has for %s; it stays while that host runs",
			claimant, addr, t.host)
		plan.Fix = "if that host uses the address, give the other machine another one"
		if !t.ownNodeReports(addr) {
			plan.Fix += ". If it does not, remove the entry"
			plan.Command = t.removeCommand(t.ref, []netip.Addr{addr})
		}
		return plan, true
	}
	return Plan{}, false
}

// claimant names another machine that says it has an address, or is empty.
func (t *target) claimant(addr netip.Addr) string {
	if user, found := t.otherUser(addr); found {
		return user.String()
	}
	for _, host := range t.rejected[addr] {
		if t.isOtherRunningHost(host) {
			return host.String()
		}
	}
	for _, node := range t.Inventory.NodesAt(addr) {
		if node.Alive && t.isOtherMachinesNode(node) {
			return "Node " + node.Name
		}
	}
	return ""
}

// isOtherMachinesNode is false for a Node with the object's own name, even if nothing else shows that it runs here.
func (t *target) isOtherMachinesNode(node inventory.Node) bool {
	return !t.mayRunHere(node.Name) && !t.hadName(node.Name)
}
