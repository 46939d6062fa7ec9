package simulation

import (
	"fmt"
	"strings"
)

// fault is an outcome that the page does not allow.
type fault struct {
	// kind is the same for every fault of its kind, in whichever lab.
	kind, detail string
}

// counters say how often each thing happened, over all labs.
type counters map[string]int

func (c counters) add(what string) { c[what]++ }

func (l *lab) note(format string, args ...any) {
	if l.keepsAccount && l.fault == nil {
		l.account = append(l.account, fmt.Sprintf(format, args...))
	}
}

// fail keeps the first fault of a run, since later ones may only follow from that.
func (l *lab) fail(kind, format string, args ...any) {
	if l.fault == nil {
		l.fault = &fault{kind: kind, detail: fmt.Sprintf(format, args...)}
	}
}

// describe starts the account of a run with the lab as it was generated.
func (l *lab) describe() {
	var traits []string
	add := func(has bool, trait string) {
		if has {
			traits = append(traits, trait)
		}
	}
	add(l.openShift, "OpenShift")
	add(!l.openShift, "kubeadm")
	add(!l.libvirt, "--libvirt none")
	add(l.libvirtDHCP, "libvirt's DHCP")
	add(!l.libvirtDHCP, "DHCP from files")
	add(l.sharedBridge, "two networks on one bridge")
	add(l.namesBridge, "NICs name the bridge")
	add(l.managementCluster(), "--machines-kubeconfig")
	add(l.networkFlag, "--network lab")
	add(l.allowSubnet, "--allow-address "+labSubnet.String())
	add(l.requireReservation, "--require-reservation")
	add(true, "the resolver "+string(l.resolver))
	add(l.leasesInDNS, "leases in DNS")
	add(l.nasInDNS, "the NAS in DNS")
	add(l.nasInFile, "the NAS in the hosts file")
	add(true, "the API server at "+l.apiAddr.String())
	add(l.apiByName, "called api, with apps at "+l.appsAddr.String())
	add(l.listsVIPs, "VIPs")
	add(l.openShift, "the egress IP on "+l.egressNode)
	add(!l.listsServices, "Services may not be listed")
	l.note("lab: %s", strings.Join(traits, ", "))

	for _, h := range l.hosts {
		traits = []string{fmt.Sprint(h.addrs()), string(h.style)}
		add(h.problem != "", string(h.problem))
		add(h.unplugged, "its taps are on no bridge")
		add(h.paused, "paused")
		add(l.nodeOf(h) != nil, "has joined")
		add(h.uuid != "" && h.uuid != h.reportedUUID, "sees the UUID "+h.reportedUUID)
		add(len(h.macs) > 1, fmt.Sprintf("a bond with the MAC %s on NIC %d", h.wireMAC, h.wireNIC))
		if h.bmh != nil {
			add(true, fmt.Sprintf("a BareMetalHost that is %s with %v", h.bmh.State, entriesOf(h.bmh)))
		}
		add(h.machine != nil, "a Machine")
		add(h == l.rooted, "the attacker is root here")
		l.note("host %s: %s", h, strings.Join(traits, ", "))
	}
}
