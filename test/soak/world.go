package main

import (
	"fmt"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

const guestName = "guest"

// world is the lab as the soak furnishes it.
type world struct {
	lab *lab.Lab
	// waiting hosts have no node, and joined ones have a live one.
	waiting, joined []host
	// guest has only a name and an address from DHCP.
	guest  *lab.Domain
	leased time.Time
	// guestIP never changes, since dnsmasq keeps it for the guest's MAC.
	guestIP string
	// off never runs, elsewhere is on another network, and restless stops in each storm.
	off, elsewhere, restless *lab.Domain
	restlessIsOff            bool

	libvirtLink, apiLink *lab.Relay
	account              *lab.Account
	kubeconfig           string
	disk                 lab.Disk
}

type host struct{ name, ip string }

func (s *soak) setUp() {
	s.say("Starting the lab")
	s.lab = lab.Start(s)
	net := s.lab.Main
	for i := range 4 {
		waiting, joined := host{fmt.Sprint("waiting-", i), net.IP(20 + i)}, host{fmt.Sprint("joined-", i), net.IP(30 + i)}
		net.Run(s, "lab_"+waiting.name).Reserve(s, waiting.name, waiting.ip)
		domain := net.Run(s, "lab_"+joined.name).Reserve(s, joined.name, joined.ip)
		s.lab.Node(s, joined.name, domain.UUID, joined.ip)
		s.lab.Machine(s, joined.name, fmt.Sprintf("{providerStatus: {instanceID: %q}}", domain.UUID))
		s.waiting, s.joined = append(s.waiting, waiting), append(s.joined, joined)
	}
	s.heartbeats(s)
	s.guest = net.Run(s, "lab_guest")
	s.guestIP, s.leased = s.guest.DHCP(s, guestName), time.Now()
	s.off, s.restless = net.Define(s, lab.Domain{Name: "off"}), net.Run(s, "restless")
	s.elsewhere = s.lab.Network(s, "other").Run(s, "elsewhere")

	s.libvirtLink, s.apiLink = s.lab.Relay(s, lab.LibvirtAddress), s.lab.Relay(s, s.lab.Address())
	s.account, s.disk = s.lab.Account(s), lab.SmallDisk(s)
	s.kubeconfig = s.lab.KubeconfigFor(s, s.apiLink.URL())
	s.writeKubeconfig()
}

func (s *soak) writeKubeconfig() {
	lab.WriteKubeconfig(s, s.kubeconfig, s.apiLink.URL(), s.account.Token)
}

func (s *soak) auditLog() string { return s.disk.File("audit.jsonl") }

func (s *soak) flags() []string {
	return []string{"--kubeconfig", s.kubeconfig, "--libvirt", s.libvirtLink.LibvirtURI(), "--network", s.lab.Main.Name}
}

func (s *soak) heartbeats(t lab.T) {
	for _, h := range s.joined {
		s.lab.Heartbeat(t, h.name)
	}
}

// restore starts the restless host, and renews the guest's lease well within its hour.
func (s *soak) restore() {
	if s.restlessIsOff {
		s.restless.Start(s)
		s.restlessIsOff = false
	}
	if time.Since(s.leased) > 10*time.Minute {
		s.guest.DHCP(s, guestName)
		s.leased = time.Now()
	}
}
