package inventory

import (
	"net/netip"
	"time"
)

// Cluster holds the facts that come from the cluster.
type Cluster struct {
	// OpenShift is set if the cluster serves config.openshift.io.
	OpenShift bool

	// APIName is the API server's host name, if it is reached by name.
	APIName string
	// APIAddrs are the addresses at which the API server is reached.
	APIAddrs []netip.Addr
	// APICertNames and APICertAddrs are those in the API server's certificate.
	APICertNames []string
	APICertAddrs []netip.Addr

	// VIPs are the API's and the ingress's addresses, which move between nodes.
	VIPs   []netip.Addr
	Egress []EgressIP
	// FloatingErr is why the VIPs or the egress IPs could not be read.
	FloatingErr error

	// Services is empty if they may not be listed, which is no error.
	Services []Service
	// ServicesErr is why they could not be read.
	ServicesErr error

	Nodes []Node

	BareMetalHosts []BareMetalHost
	// BareMetalHostsErr is why they could not be read.
	BareMetalHostsErr error
	// BareMetalHostsNeverRead is set along with that error until they have been read once.
	BareMetalHostsNeverRead bool

	Machines []Machine
	// MachinesErr is why those, or the Nodes of the BareMetalHosts, may be incomplete.
	MachinesErr error
}

// Node is a Kubernetes Node. UUID, Addrs and, on OpenShift, ControlPlane are its kubelet's own claims.
type Node struct {
	Name string
	UUID string
	// Addrs has the internal addresses first.
	Addrs        []netip.Addr
	ControlPlane bool
	// ProviderID is spec.providerID, which cannot be changed once it is set.
	ProviderID string
	Created    time.Time
	// Alive is set while its last heartbeat holds.
	Alive bool
}

// Service is a Kubernetes Service.
type Service struct {
	Namespace, Name string
	// Addrs are its cluster IPs, its external IPs and its load balancer's.
	Addrs []netip.Addr
}

// EgressIP is an address that the network plugin puts on a node.
type EgressIP struct {
	Addr netip.Addr
	// Node is empty while it is not assigned.
	Node string
}

// BareMetalHost is what such an object says of its host.
type BareMetalHost struct {
	// Name is NAMESPACE/NAME.
	Name string
	MACs []string
	// UUID is the last part of its BMC's address, which may be a domain's UUID.
	UUID  string
	State State
	// NotInService is why no node can run on it, or empty. It completes "its BareMetalHost ...".
	NotInService string
	// InspectedName and InspectedAddrs are those in its status that nodevouch did not write.
	InspectedName  string
	InspectedAddrs []netip.Addr
	// Node is the one that its Machine is linked to, if any.
	Node string
	// OtherCluster names the cluster that it belongs to, if that is another.
	OtherCluster string
}

// Machine is an OpenShift Machine of this cluster.
type Machine struct {
	// Name is NAMESPACE/NAME.
	Name string
	// Its host is the one of the BareMetalHost with this NAMESPACE/NAME, else the domain
	// with this UUID, else the domain with this name. All three may be empty.
	BareMetalHost, UUID, Domain string
	// Node is the one that it is linked to, if any.
	Node string
	// Addrs are its InternalIPs, by which OpenShift links a Node to it.
	Addrs []netip.Addr
}
