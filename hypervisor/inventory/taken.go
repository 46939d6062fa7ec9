package inventory

// Rule 1 is that what is given stands, and what is claimed stands unless it is taken.
// addressTaken and nameTaken answer that for every origin, for the writes and for the advice.

// Taker is what has a name or an address that a host would claim.
type Taker int

// The takers. The zero value means that nothing has it.
const (
	// ByHost is another machine, by a record of DHCP's, by a manual entry or by its answer on the wire.
	ByHost Taker = iota + 1
	// ByDUID is a DHCPv6 client that shows no MAC. It may be the very host that asks.
	ByDUID
	ByInspection
	ByNode
	ByAPIServer
	ByCluster
	ByNetwork
	ByDNS
)

// Taken says that a name or an address is something else's. The zero value says that it is not.
type Taken struct {
	By Taker
	// Why completes "the address is ...". For a name it is a whole clause.
	Why string
	// Node is the name of the Node, for ByNode.
	Node string
}

func (t Taken) isZero() bool { return t.By == 0 }

// applicant is a host that would have a name or an address.
type applicant struct {
	// host is nil where advice is about whichever host the reader will name.
	host *Host
	// node is the name of the Node that it is or asks to be, or empty.
	node string
	// asking is set for a CSR. Then every Node of another name is another Node, even on the same machine.
	asking bool
}

func applicantOf(h *Host) applicant {
	if h == nil || h.Node == nil {
		return applicant{host: h}
	}
	return applicant{host: h, node: h.Node.Name}
}

// isOtherNode reports whether a Node neither runs on the host nor has a name that the administrator gave it.
func (inv *Inventory) isOtherNode(n Node, h *Host) bool {
	runsThere := h != nil && inv.matches.runsOn[n.Name] == h
	return !runsThere && !inv.claims.isGivenTo(h, n.Name)
}

// isControlPlane reports whether the applicant may have the API server's names and addresses.
func (inv *Inventory) isControlPlane(a applicant) bool {
	if a.host == nil {
		return false
	}
	if inv.cluster.apiName != "" && inv.claims.givenHolder(inv.cluster.apiName, a.host) == a.host {
		return true
	}
	// OpenShift's kubelets can set the label themselves.
	hasLabel := inv.cluster.nodeNamed[a.node].ControlPlane && !inv.cluster.OpenShift
	if !hasLabel || a.host.Relation(a.node) != Is {
		return false
	}
	// A Node can report any host's UUID, so the label goes to no host that may not have the Node's name.
	return inv.nameOfAnotherHost(inv.bareClaim(a.node, a.host)).isZero()
}
