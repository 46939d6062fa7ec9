package faults

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// jump is longer than the hour that a lease lasts.
const jump = 3 * time.Hour

func (s *scene) runWithClock(flags ...string) (clock lab.Clock) {
	s.daemon, clock = shared.RunWithClock(s, append([]string{"--network", s.net.Name}, flags...)...)
	return clock
}

// approvedWithClock also checks that nodevouch's clock is off by that much, and
// that the approval is dated by the API server's all the same.
func (s *scene) approvedWithClock(csr lab.Object, ahead time.Duration) {
	s.Helper()
	s.approved(csr)
	logged := s.daemon.Await(s, "the approval", func(l lab.Line) bool { return l.CSR == csr.Name && l.IsApproval() }).Time
	if off := logged.Sub(csr.Approval(s).LastUpdateTime.Time).Round(time.Hour); off != ahead {
		s.Fatalf("the log's time is %s ahead of the approval's, want %s", off, ahead)
	}
}

func TestHostClockJumpsOverALease(t *testing.T) {
	s := parallelScene(t)
	name := s.net.Name + "-guest"
	guest, reserved := s.net.Run(s, s.net.Name+"_guest"), s.host("reserved")
	reserved.Reserve(s, reserved.Name, s.net.IP(2))
	leasedIP := guest.DHCP(s, name)
	clock := s.runWithClock()
	s.approvedWithClock(s.cluster.File(s, lab.Serving(name, name, leasedIP)), 0)

	// The DHCP server shares that clock, so it may now give the address to another.
	clock.Set(s, jump)
	expired := s.cluster.File(s, lab.Serving(name, name, leasedIP))
	s.pending(expired, "UnknownHost")
	s.approvedWithClock(s.cluster.File(s, lab.Serving(reserved.Name, reserved.Name, s.net.IP(2))), jump)
	// The lab's dnsmasq keeps the true time, so the renewal is planted.
	s.net.Plant(s, lab.Lease{IP: leasedIP, MAC: guest.MAC, Name: name}, jump+time.Hour)
	s.approvedWithClock(expired, jump)

	clock.Set(s, -jump)
	s.approvedWithClock(s.cluster.File(s, lab.Serving(name, name, leasedIP)), -jump)
	guest.Stop(s)
	s.pending(s.cluster.File(s, lab.Client(name)), "HostOff")
}

func TestHostClockJumpsOverASilence(t *testing.T) {
	t.Parallel()
	for _, by := range []time.Duration{jump, -jump} {
		t.Run(by.String(), func(t *testing.T) {
			s := parallelScene(t)
			live, silent, worker := s.host("live"), s.host("silent"), s.host("worker")
			s.cluster.Node(s, live.Name, live.UUID)
			rejoin := s.cluster.SilentNode(s, silent.Name, silent)
			clock := s.runWithClock()
			s.pending(rejoin, "NodeAlive", "outage")

			s.cluster.Heartbeat(s, live.Name)
			clock.Set(s, by)
			impostor := s.join(live)
			s.pending(impostor, "NodeAlive", "sent a heartbeat less than 40s ago")
			s.approvedWithClock(s.join(worker), by)
			impostor.Age(s, time.Second)
			s.cluster.Heartbeat(s, live.Name)
			s.pending(impostor, "Superseded")
			s.approvedWithClock(rejoin, by)
		})
	}
}

func TestHostClockJumpsDuringAnOutage(t *testing.T) {
	s := parallelScene(t)
	c, link := s.cast(), shared.Relay(s, lab.LibvirtAddress)
	clock := s.runWithClock("--libvirt", link.LibvirtURI())
	c.warmUp()

	mark, mend := s.daemon.Mark(), link.Cut(s)
	c.file()
	s.pending(c.good, "StaleEvidence")
	c.change()
	// Neither jump is time that has passed: no reminder is due, and no retry is put off.
	clock.Set(s, jump)
	s.pending(s.join(c.worker), "StaleEvidence")
	clock.Set(s, -jump)
	mend()
	c.check()
	s.daemon.ToldOneOutage(s, mark, "the hosts", 0)
}

// A file's date comes from the wall clock, and tells whether it is still being written.
func TestHostClockJumpsBackBehindAFile(t *testing.T) {
	s := parallelScene(t)
	metal, name := s.net.Metal(), s.net.Name+"-metal"
	const withTypingError = "host a { hardware ethernet %s; fixed-address %s; option host-name %q; }\nhost b {\n"
	config := lab.WriteFile(s, t.TempDir()+"/dhcpd.conf", fmt.Sprintf(withTypingError, metal.MAC, s.net.IP(2), name))
	var clock lab.Clock
	s.daemon, clock = shared.RunWithClock(s, "--libvirt", "none", "--reservations", config)
	s.approvedWithClock(s.cluster.File(s, lab.Client(name)), 0)
	clock.Set(s, -jump)
	s.approvedWithClock(s.cluster.File(s, lab.Client(name)), -jump)
}

// The API server's clock jumps when its guest resumes. Every heartbeat then looks old.
func TestAPIServerClockJumps(t *testing.T) {
	s := parallelScene(t)
	live, worker := s.host("live"), s.host("worker")
	rejoin := s.cluster.SilentNode(s, live.Name, live)
	var ahead atomic.Int64
	s.run("--kubeconfig", s.cluster.Proxy(s, lab.Hooks{Response: func(r *http.Response) {
		r.Header.Set("Date", time.Now().Add(time.Duration(ahead.Load())).UTC().Format(http.TimeFormat))
	}}))
	s.pending(rejoin, "NodeAlive", "outage")
	ahead.Store(int64(jump))
	// That outlasts the watch that began with the daemon.
	time.Sleep(21 * time.Second)
	s.approved(s.join(worker))
	rejoin.IsUndecided(s)
	s.approved(rejoin, "its node has gone silent")
}
