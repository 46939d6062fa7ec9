package cluster

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// addresses reads a field that holds an address or a list of them.
func addresses(fields map[string]any, path ...string) []netip.Addr {
	texts, _, _ := unstructured.NestedStringSlice(fields, path...)
	var addrs []netip.Addr
	for _, s := range append(texts, text(fields, path...)) {
		if addr, err := netip.ParseAddr(s); err == nil {
			addrs = append(addrs, addr.Unmap())
		}
	}
	return addrs
}

func heldBy(node string, addrs []netip.Addr) []inventory.EgressIP {
	held := make([]inventory.EgressIP, len(addrs))
	for i, addr := range addrs {
		held[i] = inventory.EgressIP{Addr: addr, Node: node}
	}
	return held
}

// convertHostSubnet ignores egressCIDRs, which only say what the node may be given.
func convertHostSubnet(u *unstructured.Unstructured) []inventory.EgressIP {
	return heldBy(u.GetName(), addresses(u.Object, "egressIPs"))
}

func convertEgressIP(u *unstructured.Unstructured) []inventory.EgressIP {
	all := heldBy("", addresses(u.Object, "spec", "egressIPs"))
	for _, item := range items(u.Object, "status", "items") {
		all = append(all, heldBy(text(item, "node"), addresses(item, "egressIP"))...)
	}
	return all
}

func convertInfrastructure(u *unstructured.Unstructured) []netip.Addr {
	var vips []netip.Addr
	for _, field := range []string{"apiServerInternalIPs", "ingressIPs", "apiServerInternalIP", "ingressIP", "nodeDNSIP"} {
		vips = append(vips, addresses(u.Object, "status", "platformStatus", "baremetal", field)...)
	}
	return vips
}
