package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/libvirt"
	"github.com/nodevouch/nodevouch/test/lab"
)

func (s *scene) source(uri string) *libvirt.Libvirt {
	s.Helper()
	source, err := libvirt.New(uri)
	lab.Must(s, err)
	s.Cleanup(source.Close)
	return source
}

// domainsIn makes one read, in the time that the daemon allows it, and returns the domains by name.
func (s *scene) domainsIn(read func(context.Context) inventory.Records) map[string]inventory.Domain {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), hypervisor.ReadTimeout)
	defer cancel()
	records := read(ctx)
	lab.Must(s, records.Err)
	return lo.KeyBy(records.Domains, func(d inventory.Domain) string { return d.Name })
}

func TestAFreshReadSeesEachChangeToANIC(t *testing.T) {
	s := parallelScene(t)
	// This is a second libvirt network on the scene's bridge.
	twin := s.name("twin")
	lab.Virsh(s, "net-create", lab.WriteFile(s, t.TempDir()+"/net.xml", fmt.Sprintf(
		"<network><name>%s</name><forward mode='bridge'/><bridge name='%s'/></network>", twin, s.net.Bridge)))
	t.Cleanup(func() { lab.Virsh(s, "net-destroy", twin) })
	domain, source := s.vm("a"), s.source("qemu:///system")
	nics := func() string {
		return fmt.Sprint(lo.Map(s.domainsIn(source.ReadAfresh)[domain.Name].NICs, func(n inventory.NIC, _ int) string {
			return fmt.Sprintf("%s on %s, down: %t", n.Network, n.Device, n.LinkDown)
		}))
	}
	want := func(network string, down bool) string {
		return fmt.Sprintf("[%s on %s, down: %t]", network, s.net.Bridge, down)
	}
	lab.Equal(s, nics(), want(s.net.Name, false))
	domain.Virsh(s, "domif-setlink", domain.MAC, "down")
	lab.Equal(s, nics(), want(s.net.Name, true))
	domain.Virsh(s, "domif-setlink", domain.MAC, "up")
	lab.Equal(s, nics(), want(s.net.Name, false))
	domain.Virsh(s, "update-device", lab.WriteFile(s, t.TempDir()+"/nic.xml", fmt.Sprintf(
		"<interface type='network'><source network='%s'/><mac address='%s'/><model type='virtio'/>"+
			"<rom enabled='no'/></interface>", twin, domain.MAC)))
	lab.Equal(s, nics(), want(twin, false))

	// With no operating system to give it up, the NIC goes only when the domain is reset.
	domain.Virsh(s, "qemu-monitor-command", "--hmp", "device_del net0")
	domain.Virsh(s, "reset")
	lab.Eventually(s, "the NIC to go", func() bool { return len(domain.Virsh(s, "domiflist")) <= 1 })
	lab.Equal(s, nics(), "[]")
}

// There are more busy domains than the calls that libvirtd serves for one connection at a time.
func TestOnlyBusyDomainsAreUnread(t *testing.T) {
	s := parallelScene(t)
	own := shared.Hypervisor(s)
	var domains []*lab.Domain
	for i := range 7 {
		domains = append(domains, s.net.Define(s, lab.Domain{Name: fmt.Sprint("d", i), OnBridge: true, On: own}).Start(s))
	}
	idle, busy := domains[0], domains[1:]
	earlier, later := s.source(own.URI()), s.source(own.URI())
	s.domainsIn(earlier.Read)
	ends := lo.Map(busy, func(d *lab.Domain, _ int) func() { return d.StartJob(s) })
	// An older libvirt gives the XML without waiting for the job.
	waits := lab.LibvirtMajor(s) >= 11

	for _, source := range []*libvirt.Libvirt{earlier, later, earlier, earlier, later} {
		got := s.domainsIn(source.ReadAfresh)
		if d := got[idle.Name]; d.Unread != nil || len(d.NICs) != 1 {
			t.Errorf("the idle domain: %+v", d)
		}
		neverRead := waits && source == later
		for _, domain := range busy {
			d := got[domain.Name]
			lab.Equal(s, fmt.Sprint(d.UUID, d.Running, d.Unread != nil, d.NeverRead, len(d.NICs) == 0),
				fmt.Sprint(domain.UUID, true, waits, neverRead, neverRead))
			if waits {
				lab.Contains(s, d.Unread.Error(), "the domain "+domain.Name+" is busy")
			}
		}
	}
	for _, end := range ends {
		end()
	}
	lab.Eventually(s, "every domain to be read", func() bool {
		return lo.EveryBy(lo.Values(s.domainsIn(later.Read)), func(d inventory.Domain) bool {
			return d.Unread == nil && len(d.NICs) == 1
		})
	})
}

func TestALinkThatWasJustSetDownBacksNoApproval(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("worker", 2)
	s.run()
	// This leaves the domain's XML in the cache.
	s.approves(lab.Client(name))
	domain.Virsh(s, "domif-setlink", domain.MAC, "down")
	csr := s.refuses(lab.Client(name), "HostNotReady", "domif-setlink")
	domain.Virsh(s, "domif-setlink", domain.MAC, "up")
	s.approved(csr)
}

func TestABusyDomainWaitsAlone(t *testing.T) {
	s := newScene(t)
	domain, name := s.reserved("busy", 2)
	_, other := s.reserved("idle", 3)
	guest := s.name("guest")
	s.vm("guest").DHCP(s, guest)
	s.run()
	s.approves(lab.Client(other))
	end := domain.StartJob(s)
	s.approves(lab.Client(other))
	s.approves(lab.Client(guest))
	if lab.LibvirtMajor(s) < 11 {
		// An older libvirt gives the XML without waiting for the job.
		s.approves(lab.Client(name))
		return
	}
	busy := "the domain " + domain.Name + " is busy"
	own := s.refuses(lab.Client(name), "StaleEvidence", busy)

	// A new daemon has never read its NICs, so any lease may be the busy domain's.
	s.daemon.Stop(s)
	s.run()
	s.approves(lab.Client(other))
	s.pending(own, "StaleEvidence", busy)
	leased := s.refuses(lab.Client(guest), "StaleEvidence", busy)
	end()
	s.approved(own)
	s.approved(leased)
}
