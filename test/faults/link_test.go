package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// It runs alone, since each of the other tests' networks would add calls to a read.
func TestSlowLinkWithFortyDomains(t *testing.T) {
	s := newScene(t)
	hosts := make([]*lab.Domain, 40)
	for i := range hosts {
		hosts[i] = s.host(fmt.Sprint("worker-", i))
	}
	var backlog []lab.Object
	for _, host := range hosts {
		backlog = append(backlog, s.join(host))
	}
	// This one keeps a read in flight nearly all the time.
	stranger := s.cluster.File(s, lab.Client("stranger"))
	link := shared.Relay(s, lab.LibvirtAddress)
	link.Delay(100 * time.Millisecond)
	s.run("--libvirt", link.LibvirtURI())
	for _, csr := range backlog {
		s.approved(csr)
	}
	s.pending(stranger, "UnknownHost")

	// A read that was under way when the CSR came may have seen the host running.
	for _, host := range hosts[:8] {
		host.Stop(s)
		csr := s.join(host)
		s.pending(csr, "HostOff")
		host.Start(s)
		s.approved(csr)
	}
	// By now the cached XML has aged, and has had to be read again.
	time.Sleep(30 * time.Second)
	s.approved(s.join(hosts[39]))
	if lines := s.daemon.OutageLines(0); len(lines) > 0 {
		s.Errorf("a slow link is no outage, but got %q", lines)
	}
}

func TestLossyLink(t *testing.T) {
	s := parallelScene(t)
	worker := s.host("worker")
	link := shared.Relay(s, lab.LibvirtAddress)
	link.Drop(s, 0.05)
	s.run("--libvirt", link.LibvirtURI())
	for range 5 {
		s.approved(s.join(worker))
		worker.Stop(s)
		csr := s.join(worker)
		s.pending(csr, "HostOff")
		worker.Start(s)
		s.approved(csr)
	}
}
