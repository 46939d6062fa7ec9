package cluster

import (
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// addresses leaves out what is no address.
func addresses(texts ...string) []netip.Addr {
	var addrs []netip.Addr
	for _, text := range texts {
		if addr, err := netip.ParseAddr(text); err == nil {
			addrs = append(addrs, addr.Unmap())
		}
	}
	return addrs
}

func heldBy(node string, texts ...string) []inventory.EgressIP {
	var held []inventory.EgressIP
	for _, addr := range addresses(texts...) {
		held = append(held, inventory.EgressIP{Addr: addr, Node: node})
	}
	return held
}

// hostSubnet lacks egressCIDRs, which only say what the node may be given.
type hostSubnet struct{ EgressIPs []string }

func (o hostSubnet) convert(meta metav1.Object) []inventory.EgressIP {
	return heldBy(meta.GetName(), o.EgressIPs...)
}

type egressIP struct {
	Spec   struct{ EgressIPs []string }
	Status struct {
		Items []struct{ Node, EgressIP string }
	}
}

func (o egressIP) convert(metav1.Object) []inventory.EgressIP {
	all := heldBy("", o.Spec.EgressIPs...)
	for _, item := range o.Status.Items {
		all = append(all, heldBy(item.Node, item.EgressIP)...)
	}
	return all
}

type infrastructure struct {
	Status struct {
		PlatformStatus struct {
			BareMetal struct {
				APIServerInternalIPs, IngressIPs          []string
				APIServerInternalIP, IngressIP, NodeDNSIP string
			}
		}
	}
}

func (o infrastructure) convert(metav1.Object) []netip.Addr {
	vips := o.Status.PlatformStatus.BareMetal
	older := []string{vips.APIServerInternalIP, vips.IngressIP, vips.NodeDNSIP}
	return addresses(slices.Concat(vips.APIServerInternalIPs, vips.IngressIPs, older)...)
}
