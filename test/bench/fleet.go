package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodevouch/nodevouch/test/lab"
)

const leasesPath = "/apis/coordination.k8s.io/v1/namespaces/" + corev1.NamespaceNodeLease + "/leases"

// server is a physical host of a large lab, by its number.
type server int

func (s server) name() string { return fmt.Sprint("server-", int(s)) }
func (s server) ip() string   { return fmt.Sprintf("198.18.%d.%d", s/250, s%250+1) }
func (s server) mac() string  { return fmt.Sprintf("02:00:00:00:%02x:%02x", int(s)/256, int(s)%256) }

func (s server) serving() lab.Request { return lab.Serving(s.name(), s.name(), s.ip()) }

// fleet is the servers that have a Node, beside the small site.
type fleet struct {
	mu sync.Mutex
	// leases are by the server's number.
	leases  []*coordinationv1.Lease
	objects []lab.Object
}

// node has what a kubelet reports, and so the size of a real one.
func (s server) node() *corev1.Node {
	resources := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{"cpu", "memory", "pods", "ephemeral-storage", "hugepages-2Mi"} {
		resources[name] = resource.MustParse("250")
	}
	n := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: s.name(), Labels: map[string]string{
			corev1.LabelHostname: s.name(), corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux",
		}},
		Status: corev1.NodeStatus{
			Capacity: resources, Allocatable: resources,
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: s.ip()}, {Type: corev1.NodeHostName, Address: s.name()},
			},
			NodeInfo: corev1.NodeSystemInfo{SystemUUID: lab.NewUUID(), MachineID: lab.NewUUID(), BootID: lab.NewUUID()},
		},
	}
	for _, kind := range []corev1.NodeConditionType{"MemoryPressure", "DiskPressure", "PIDPressure", "Ready"} {
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: "Kubelet" + string(kind), Message: "the kubelet says so",
			LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
		})
	}
	const images, repository = 25, "registry.example.test/release/platform-component"
	for i := range images {
		byDigest := fmt.Sprintf("%s@sha256:%x", repository, sha256.Sum256([]byte{byte(i)}))
		names := []string{byDigest, fmt.Sprint(repository, ":v", i)}
		n.Status.Images = append(n.Status.Images, corev1.ContainerImage{Names: names, SizeBytes: 400 << 20})
	}
	return n
}

func (b *bench) create(path string, object runtime.Object) {
	b.check(b.admin.Post().AbsPath(path).Body(object).Do(context.Background()).Into(object))
}

func (b *bench) register(s server) { b.create("/api/v1/nodes", s.node()) }

func (b *bench) unregister(s server) {
	b.check(b.admin.Delete().AbsPath("/api/v1/nodes", s.name()).Do(context.Background()).Error())
}

// growFleet gives the first servers a Node and a Lease, which is renewed from then on.
func (b *bench) growFleet(size int) {
	f := &b.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	had := len(f.leases)
	if had == 0 {
		go b.beatFleet()
	}
	added := make([]*coordinationv1.Lease, max(0, size-had))
	inParallel(len(added), parallelWrites, func(i int) {
		s := server(had + i)
		b.register(s)
		added[i] = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: s.name()}}
		b.create(leasesPath, added[i])
	})
	f.leases = append(f.leases, added...)
}

func (b *bench) beatFleet() {
	for i, next := 0, time.Now(); ; i++ {
		b.fleet.mu.Lock()
		leases := b.fleet.leases
		b.fleet.mu.Unlock()
		// Renewals that are over a second late are not made up for.
		next = lo.Latest(next, time.Now().Add(-time.Second)).Add(heartbeatInterval / time.Duration(len(leases)))
		time.Sleep(time.Until(next))
		lease := leases[i%len(leases)]
		lease.Spec.RenewTime, lease.ManagedFields = new(metav1.NowMicro()), nil
		b.check(b.admin.Put().AbsPath(leasesPath, lease.Name).Body(lease).Do(context.Background()).Into(lease))
	}
}

// leaseFile returns the flags for a dnsmasq lease file that has the first servers.
func (b *bench) leaseFile(size int) []string {
	var text strings.Builder
	for s := range server(size) {
		fmt.Fprintln(&text, time.Now().Add(24*time.Hour).Unix()+int64(s), s.mac(), s.ip(), s.name(), "01:"+s.mac())
	}
	dir, err := os.MkdirTemp("", "leases")
	b.check(err)
	path := lab.WriteFile(b, filepath.Join(dir, "dnsmasq.leases"), text.String())
	time.Sleep(settleTime)
	return []string{"--libvirt", "none", "--leases", path}
}

// addObjects gives a server a Machine and an inspected BareMetalHost, as they are once it has joined.
func (b *bench) addObjects(s server) []lab.Object {
	const cpuFlags = 100
	machine := b.lab.Create(b, `
kind: Machine
metadata: {namespace: %[1]s, name: %[2]s, annotations: {metal3.io/BareMetalHost: %[1]s/%[2]s}}
spec: {providerSpec: {value: {kind: BareMetalMachineProviderSpec}}}
status:
  nodeRef: {kind: Node, name: %[2]s}
  addresses:
  - {type: InternalIP, address: %[3]s}
  - {type: Hostname, address: %[2]s}
  - {type: InternalDNS, address: %[2]s}`,
		lab.MachineNamespace, s.name(), s.ip())
	host := b.lab.Create(b, `
kind: BareMetalHost
metadata: {namespace: %[1]s, name: %[2]s}
spec:
  online: true
  bootMACAddress: %[4]q
  consumerRef: {apiVersion: machine.openshift.io/v1beta1, kind: Machine, namespace: %[1]s, name: %[2]s}
status:
  errorMessage: none
  operationalStatus: OK
  poweredOn: true
  provisioning: {ID: id, state: provisioned}
  hardware: {hostname: %[2]s, nics: [{name: eno1, mac: %[4]q, ip: %[3]s}], cpu: {arch: x86_64, flags: [%[5]sfpu]}}`,
		lab.MachineNamespace, s.name(), s.ip(), s.mac(), strings.Repeat("avx512, ", cpuFlags))
	return []lab.Object{machine, host}
}
