package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
	"github.com/nodevouch/nodevouch/test/standin"
)

func lanScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	return &scene{T: t, net: shared.LAN(t, fmt.Sprintf("t%d", serial.Add(1))), crowded: true}
}

// config writes a server's file. The reserved machine is host 2, and hosts 7 to
// 14 are the pool.
func (s *scene) config(dir, name string, reserved *lab.Domain, text string) string {
	return lab.WriteFile(s, filepath.Join(dir, name), strings.NewReplacer(
		"$DIR", dir, "$MAC", reserved.MAC, "$NAME", s.name("reserved"), "$DOMAIN", s.net.DNSDomain,
		"$NET4", s.net.IP(0), "$IP4", s.net.IP(2), "$FROM4", s.net.IP(7), "$TO4", s.net.IP(14),
		"$NET6", s.net.IP6(0), "$IP6", s.net.IP6(2), "$FROM6", s.net.IP6(7), "$TO6", s.net.IP6(14),
	).Replace(text))
}

func serveDnsmasq(s *scene, reserved *lab.Domain) (leases, configs []string) {
	dir := s.TempDir()
	s.config(dir, "lab.hosts", reserved, "$MAC,$IP4,[$IP6],$NAME\n")
	config := s.config(dir, "dnsmasq.conf", reserved, `port=0
user=root
no-ping
no-hosts
domain=$DOMAIN
dhcp-leasefile=$DIR/leases
dhcp-range=$FROM4,$TO4,1h
dhcp-range=$FROM6,$TO6,64,1h
dhcp-hostsfile=$DIR/lab.hosts
`)
	s.net.Serve(s, "read "+dir, "dnsmasq", "--no-daemon", "--conf-file="+config)
	return []string{dir + "/leases"}, []string{config}
}

func serveISC(s *scene, reserved *lab.Domain) (leases, configs []string) {
	dir := s.TempDir()
	s.config(dir, "hosts4", reserved, `host $NAME { hardware ethernet $MAC; fixed-address $IP4; }`)
	s.config(dir, "hosts6", reserved,
		`host $NAME { host-identifier option dhcp6.client-id 00:03:00:01:$MAC; fixed-address6 $IP6; }`)
	for _, family := range []struct{ n, subnet string }{
		{"4", `option domain-name "$DOMAIN"; subnet $NET4 netmask 255.255.255.240 { range $FROM4 $TO4; }`},
		{"6", `subnet6 $NET6/64 { range6 $FROM6 $TO6; }`},
	} {
		config := s.config(dir, "dhcpd.conf"+family.n, reserved,
			"ping-check false;\nuse-host-decl-names on;\n"+family.subnet+"\ninclude \"$DIR/hosts"+family.n+"\";\n")
		file := lab.WriteFile(s, dir+"/leases"+family.n, "")
		s.net.Serve(s, "Server starting service", "dhcpd", "-"+family.n, "-d", "--no-pid", "-cf", config, "-lf", file, "eth0")
		leases, configs = append(leases, file), append(configs, config)
	}
	return leases, configs
}

// serveKea rotates its lease files every second.
func serveKea(s *scene, reserved *lab.Domain) (leases, configs []string) {
	dir := s.TempDir()
	s.config(dir, "hosts4", reserved, `{"hw-address": "$MAC", "ip-address": "$IP4", "hostname": "$NAME.$DOMAIN"}`)
	s.config(dir, "hosts6", reserved,
		`{"duid": "00:03:00:01:$MAC", "ip-addresses": ["$IP6"], "hostname": "$NAME.$DOMAIN"}`)
	for _, family := range []struct{ n, length, more string }{
		{"4", "28", ""}, {"6", "64", `"server-id": {"type": "LL", "persist": false},`},
	} {
		config := s.config(dir, "kea.conf"+family.n, reserved, strings.ReplaceAll(`{"Dhcp%": {`+family.more+`
	// The reservation is in a file of its own.
	"interfaces-config": {"interfaces": ["eth0"]},
	"lease-database": {"type": "memfile", "name": "$DIR/leases%", "lfc-interval": 1},
	"loggers": [{"name": "kea-dhcp%", "severity": "INFO", "output_options": [{"output": "stdout"}]}],
	"subnet%": [{"id": 1, "subnet": "$NET%/`+family.length+`", "interface": "eth0", "pools": [{"pool": "$FROM% - $TO%"}],
		"reservations": [<?include "$DIR/hosts%"?>]}]
}}`, "%", family.n))
		s.net.Serve(s, "_STARTED", "env", "KEA_PIDFILE_DIR="+dir, "KEA_LOCKFILE_DIR="+dir, "kea-dhcp"+family.n, "-c", config)
		leases, configs = append(leases, dir+"/leases"+family.n), append(configs, config)
	}
	return leases, configs
}

// leaveOthersObjects is for a daemon that has neither libvirt nor --only. Every test's BareMetalHosts are
// its hosts, and it would take out what their own daemons wrote, for which it has no evidence.
const leaveOthersObjects = "--patch-addresses=false"

func sourceFlags(leases, configs []string) []string {
	flags := []string{"--libvirt", "none"}
	for _, path := range leases {
		flags = append(flags, "--leases", path)
	}
	for _, path := range configs {
		flags = append(flags, "--reservations", path)
	}
	return flags
}

func TestBareMetal(t *testing.T) {
	for server, start := range map[string]func(*scene, *lab.Domain) (leases, configs []string){
		"dnsmasq": serveDnsmasq, "ISC": serveISC, "Kea": serveKea,
	} {
		t.Run(server, func(t *testing.T) {
			s := lanScene(t)
			reserved, dynamic, thief := s.net.Metal(), s.net.Metal(), s.net.Metal()
			leases, configs := start(s, reserved)
			flags := append(sourceFlags(leases, configs), "--only", s.name("*"))
			s.net.Join(s, s.net.IP(6))
			s.daemon = shared.RunAsShipped(s, nil, flags...)

			name := s.name("reserved")
			lab.Equal(s, reserved.DHCP(s, "")+" "+reserved.DHCP6(s), s.net.IP(2)+" "+s.net.IP6(2))
			s.approves(lab.Serving(name, name, s.full(name), s.net.IP(2), s.net.IP6(2)), "host "+reserved.MAC,
				"from its reservation")

			kubelet := standin.Ask(s, &shared.Cluster, s.name("dynamic"))
			late := kubelet.CSR(s, 1)
			s.pending(late, "UnknownHost", "--mac MAC")
			ip, ip6 := dynamic.DHCP(s, s.name("Dynamic")), dynamic.DHCP6(s)
			kubelet.Listen(s, s.net.Stranger(s, dynamic.MAC).Add(s, ip))
			s.approved(late, "host "+dynamic.MAC, "from its lease", "its kubelet answers at "+ip)
			s.approves(lab.Serving(s.name("dynamic"), ip, ip6))
			s.refuses(lab.Serving(name, thief.DHCP(s, name)), "ForeignAddress", "leased to host "+thief.MAC)

			if server == "Kea" {
				lab.Eventually(s, "Kea to move its leases away", func() bool {
					content, _ := os.ReadFile(leases[0])
					return !strings.Contains(string(content), dynamic.MAC)
				})
			}
			lab.Contains(s, s.hosts(flags...),
				fmt.Sprintf("unknown [%s] [%s %s] %s", reserved.MAC, s.net.IP(2), s.net.IP6(2), name),
				fmt.Sprintf("unknown [%s] [%s %s] %s", dynamic.MAC, ip, ip6, s.name("dynamic")))
			odd := s.daemon.Lines(func(l lab.Line) bool {
				return l.Level != "info" && strings.Contains(l.Msg, filepath.Dir(configs[0]))
			})
			if len(odd) > 0 {
				t.Errorf("the server's own files gave problems: %+v", odd)
			}
		})
	}
}

func TestBareMetalHostGivesTheMachineAndItsPower(t *testing.T) {
	s := lanScene(t)
	metal, name := s.net.Metal(), s.name("metal")
	leases, _ := serveDnsmasq(s, s.net.Metal())
	ip := metal.DHCP(s, name)
	// libvirt is a source, so a lease alone makes no host.
	flags := []string{"--leases", leases[0], "--only", s.name("*")}
	s.daemon = shared.RunAsShipped(s, nil, flags...)
	csr := s.refuses(lab.Client(name), "UnknownHost")
	// Its status comes in a second write, and until then its power is unknown.
	s.daemon.Stop(s)
	host := shared.Create(s, `
kind: BareMetalHost
metadata: {namespace: %s, name: %s}
spec: {online: false, bootMACAddress: %q}
status: {errorMessage: none, operationalStatus: OK, poweredOn: false, provisioning: {ID: id, state: provisioned}}`,
		lab.MachineNamespace, name, metal.MAC)
	s.daemon = shared.RunAsShipped(s, nil, flags...)
	s.pending(csr, "HostOff", "power on its BareMetalHost")
	host.PatchStatus(s, "operator", "{poweredOn: true}")
	s.approved(csr, "host "+metal.MAC+" is running", "its kubelet was not checked")
	s.says(host, "wrote addresses")
	lab.Equal(s, host.Field(s, "status", "hardware"),
		fmt.Sprintf(`{"nics":[{"ip":%q,"mac":%q}]}`, ip, metal.MAC))
}

func TestLibvirtsStatusFileWithoutLibvirt(t *testing.T) {
	s := parallelScene(t)
	metal := s.net.Metal()
	ip, ip6 := metal.DHCP(s, s.name("metal")), metal.DHCP6(s)
	lab.Equal(s, s.hosts("--libvirt", "none", "--leases", s.net.LeaseFile()),
		fmt.Sprintf("unknown [%s] [%s %s] %s", metal.MAC, ip, ip6, s.name("metal")))
}

func TestALeaseFileThatIsRewritten(t *testing.T) {
	s := lanScene(t)
	path := t.TempDir() + "/leases"
	line := func(host int, name string) string {
		return fmt.Sprintf("0 52:54:00:00:00:%02x %s %s *\n", host, s.net.IP(host), s.name(name))
	}
	first := line(7, "steady") + line(8, "twin")
	whole := first + line(9, "twin")
	_, stderr := s.command(1, "hosts", "--libvirt", "none", "--leases", path)
	lab.Contains(s, stderr, path)
	s.daemon = shared.Run(s, nil, "--libvirt", "none", "--leases", path, leaveOthersObjects)
	s.logs("waiting for the hosts")
	lab.WriteFile(s, path, whole)
	twin := s.refuses(lab.Client(s.name("twin")), "AmbiguousName")

	// Cut short, the file would give the name to one of the two.
	for _, broken := range []string{"", first, whole[:len(whole)-9], "\x00\x00"} {
		if err := os.WriteFile(path, []byte(broken), 0o644); err != nil {
			t.Fatal(err)
		}
		steady := shared.File(s, lab.Client(s.name("steady")))
		time.Sleep(700 * time.Millisecond)
		lab.WriteFile(s, path, whole)
		s.approved(steady)
		lines := s.daemon.Lines(func(l lab.Line) bool { return l.CSR == steady.Name && l.Reason == "UnknownHost" })
		if len(lines) > 0 {
			t.Errorf("with %q, the host was gone for a moment: %+v", broken, lines)
		}
	}
	s.pending(twin, "AmbiguousName")

	lab.WriteFile(s, path, first)
	s.approved(twin, "52:54:00:00:00:08")
}
