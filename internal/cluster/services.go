package cluster

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func (c *Connection) serviceResource() resource[inventory.Service] {
	return resource[inventory.Service]{
		name:       "Services",
		permission: c.jobs.ToRead(corev1.GroupName, "services"),
		find:       builtIn(c.core, "", "services", fields.Everything()),
		convert:    convertService,
		matters:    differs[inventory.Service],
	}
}

func convertService(obj runtime.Object) (inventory.Service, bool) {
	service, ok := obj.(*corev1.Service)
	if !ok {
		return inventory.Service{}, false
	}
	spec := service.Spec
	texts := slices.Concat(spec.ClusterIPs, spec.ExternalIPs, []string{spec.ClusterIP, spec.LoadBalancerIP})
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		texts = append(texts, ingress.IP)
	}
	addrs := addresses(texts...)
	slices.SortFunc(addrs, netip.Addr.Compare)
	return inventory.Service{Namespace: service.Namespace, Name: service.Name, Addrs: slices.Compact(addrs)}, true
}
