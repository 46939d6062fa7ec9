package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestNoVerdictNeedsAMachine(t *testing.T) {
	s := parallelScene(t)
	// The Machines must stay as poor as they are.
	s.run("--patch-addresses=false")
	for i, c := range []struct {
		name, status string
		age          time.Duration
	}{
		{"three-hours-old", "{addresses: [{type: InternalIP, address: $IP}, {type: InternalDNS, address: $NAME}]}",
			3 * time.Hour},
		{"no-addresses", "{phase: Provisioning}", 0},
		{"only-an-ip", "{addresses: [{type: InternalIP, address: $IP}]}", 0},
		{"no-noderef", "{addresses: [{type: InternalIP, address: $IP}, {type: InternalDNS, address: $NAME}]}", 0},
		{"no-machine", "", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := s.in(t)
			name, ip := s.name(c.name), s.net.IP(2+i)
			domain := s.net.Run(s, name).Reserve(s, name, ip)
			if c.status != "" {
				machine := shared.Machine(s, name, strings.NewReplacer("$IP", ip, "$NAME", name).Replace(c.status))
				if c.age > 0 {
					machine.Age(s, c.age)
				}
				before := machine.Field(s, "status")
				defer func() { lab.Equal(s, machine.Field(s, "status"), before) }()
			}
			request := lab.Client(name)
			request.Token = shared.OpenShiftToken(s)
			s.approves(request, "domain "+name+" is running", "no node yet")
			shared.Node(s, name, domain.UUID, ip)
			s.approves(lab.Serving(name, name, ip), ip+" is from its reservation")
		})
	}
}

func TestFormsOfAGoodRequest(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("worker", 2)
	domain.Reserve(s, name, s.net.IP6(2))
	s.run()
	ip := s.net.IP(2)
	withEncipherment := func(r lab.Request) lab.Request {
		r.Usages = append(r.Usages, certificatesv1.UsageKeyEncipherment)
		return r
	}
	for label, request := range map[string]lab.Request{
		"client, short name":            lab.Client(name),
		"client, full name":             lab.Client(s.full(name)),
		"client with key encipherment":  withEncipherment(lab.Client(name)),
		"serving, short name":           lab.Serving(name, name, ip),
		"serving, full name":            lab.Serving(s.full(name), s.full(name), ip),
		"serving, both names":           lab.Serving(name, name, s.full(name), ip),
		"serving with key encipherment": withEncipherment(lab.Serving(name, name, ip)),
		"an IP as the only SAN":         lab.Serving(name, ip),
		"dual stack":                    lab.Serving(name, name, ip, s.net.IP6(2)),
	} {
		t.Run(label, func(t *testing.T) {
			s.in(t).approves(request, domain.Name, "from its reservation")
		})
	}
}

func TestLeaseNameInMixedCase(t *testing.T) {
	s := parallelScene(t)
	name := s.name("worker")
	ip := s.vm("a").DHCP(s, strings.ToUpper(name[:5])+name[5:])
	if leases := s.net.Leases(s); leases[0].Name == name {
		t.Fatalf("the lease's name is in lower case, so this test shows nothing: %+v", leases)
	}
	s.run()
	s.approves(lab.Client(name), name+" from its lease")
	s.approves(lab.Serving(name, name, ip), ip+" is from its lease")
}

func TestBacklogForTwoNodes(t *testing.T) {
	s := parallelScene(t)
	var csrs []lab.Object
	for i := range 2 {
		_, name := s.reserved(fmt.Sprint("worker-", i), 2+i)
		for range 6 {
			csrs = append(csrs, shared.File(s, lab.Client(name)), shared.File(s, lab.Serving(name, name, s.net.IP(2+i))))
		}
	}
	s.run()
	for _, csr := range csrs {
		s.approved(csr, "from its reservation")
	}
	mine := s.daemon.Lines(func(l lab.Line) bool { return strings.HasPrefix(l.Node, s.name("")) })
	if len(csrs) != 24 || len(mine) != 24 {
		t.Errorf("want one line for each of 24 CSRs, got:\n%s", s.daemon)
	}
}

func TestLeaseThatComesAfterItsCSR(t *testing.T) {
	for label, age := range map[string]time.Duration{"at once": 0, "20 hours later": 20 * time.Hour} {
		t.Run(label, func(t *testing.T) {
			s := parallelScene(t)
			domain, name := s.vm("late"), s.name("late")
			client, serving := shared.File(s, lab.Client(name)), shared.File(s, lab.Serving(name, name, s.net.IP(9)))
			if age > 0 {
				client.Age(s, age)
				serving.Age(s, age)
			}
			s.run()
			s.pending(client, "UnknownHost", "wait for its DHCP lease")
			s.pending(serving, "UnknownHost")
			lab.Equal(s, domain.DHCP(s, name, "-r", s.net.IP(9)), s.net.IP(9))
			s.approved(client, name+" from its lease")
			s.approved(serving, s.net.IP(9)+" is from its lease")
		})
	}
}

func TestNICPluggedInLater(t *testing.T) {
	s := parallelScene(t)
	other := shared.Network(s, s.name("other"))
	domain, name := other.Run(s, s.name("moved")), s.name("moved")
	s.run()
	csr := s.refuses(lab.Client(name), "UnknownHost", "another network")

	card := &lab.Domain{Name: domain.Name, MAC: shared.NewMAC(), Network: s.net}
	lab.Virsh(s, "attach-interface", domain.Name, "network", s.net.Name, "--mac", card.MAC, "--model", "virtio", "--live")
	card.DHCP(s, "")
	s.approved(csr, "from its libvirt name")
}

// Each message ends with a flag. Adding that very flag must mend the matter.
func TestTheAdviceWorks(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	installer := lab.Client(name)
	installer.Token, installer.User = "", "installer"
	for reason, request := range map[string]lab.Request{
		"WrongRequester": installer,
		"UnknownHost":    lab.Client(name + ".corp.test"),
		"ForeignName":    lab.Serving(name, name, s.name("alias")),
		"ForeignAddress": lab.Serving(name, name, s.net.IP(6)),
	} {
		t.Run(reason, func(t *testing.T) {
			s := &scene{T: t, net: s.net}
			s.run()
			csr := s.refuses(request, reason)
			line := s.daemon.Lines(func(l lab.Line) bool { return l.CSR == csr.Name })[0]
			s.daemon.Stop(s)
			if _, command, isCommand := strings.Cut(line.Msg, "run: nodevouch approve "); isCommand {
				words := strings.Fields(command)
				defer s.approve(0, words[0], "--forget")
				s.run()
				s.approve(0, words...)
				lab.Eventually(s, "the approval", func() bool { return csr.Approval(s).Reason == lab.ApprovedReason })
				return
			}
			s.run(strings.Fields(line.Msg[strings.LastIndex(line.Msg, " --"):])...)
			s.approved(csr, "is running")
		})
	}
}

func TestAllowedRange(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	s.reserved("neighbour", 3)
	shared.Node(s, s.name("elsewhere"), lab.NewUUID(), s.net.IP(4))
	s.run("--allow-address", "0.0.0.0/0")
	s.approves(lab.Serving(name, name, s.net.IP(5)), "is from --allow-address")
	for ip, whose := range map[string]string{
		s.net.IP(1):        "the gateway",
		s.net.IP(3):        "reserved for domain",
		s.net.IP(4):        "reported by Node",
		lab.ServiceAddress: "the Service default/kubernetes",
	} {
		s.refuses(lab.Serving(name, name, ip), "ForeignAddress", whose)
	}
}

func TestLeavesOtherCSRsAlone(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	ovn, custom, renewal := lab.Client(name), lab.Serving(name, name), lab.Client(name)
	ovn.Signer = certificatesv1.KubeAPIServerClientSignerName
	custom.Signer = "example.test/serving"
	renewal.Token, renewal.User = "", "system:node:"+name
	denied := shared.File(s, lab.Client(name))
	denied.Deny(s)
	others := []lab.Object{shared.File(s, ovn), shared.File(s, custom), shared.File(s, renewal), denied}
	var before []string
	for _, csr := range others {
		before = append(before, csr.Field(s, "metadata", "resourceVersion"))
	}

	s.run("--log-level", "debug")
	good := shared.File(s, lab.Client(name))
	s.approved(good)
	s.daemon.Stop(s)
	lab.Equal(s, good.Field(s, "metadata", "labels"), `{"filed-by":"lab"}`)
	for i, csr := range others {
		lab.Equal(s, csr.Field(s, "metadata", "resourceVersion"), before[i])
		if csr != denied && len(csr.Events(s)) > 0 {
			t.Errorf("%s has Events: %+v", csr.Name, csr.Events(s))
		}
	}
	if lines := s.daemon.Lines(func(l lab.Line) bool {
		return slices.ContainsFunc(others, func(o lab.Object) bool { return o.Name == l.CSR })
	}); len(lines) > 0 {
		t.Errorf("they were judged: %+v", lines)
	}
}
