package lab

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/miekg/dns"
)

// resolverAddress is the only name server in the lab's resolv.conf.
const resolverAddress = "127.0.0.153"

// DNS is a dnsmasq that knows the names under .test, and asks nobody else.
type DNS struct {
	*Server
	// Address is its host and port.
	Address string
	hosts   string
}

// hideResolver keeps the machine's own name servers and hosts out of the lab.
func hideResolver() error {
	for path, content := range map[string]string{
		"/etc/resolv.conf": "nameserver " + resolverAddress + "\n",
		"/etc/hosts":       "127.0.0.1 localhost\n::1 localhost\n",
	} {
		ours := filepath.Join(dir, filepath.Base(path))
		if err := os.WriteFile(ours, []byte(content), 0o644); err != nil {
			return err
		}
		// A link into /run leads nowhere, now that the lab has a /run of its own.
		target, _ := os.Readlink(path)
		if _, inRun, ok := strings.Cut(target, "/run/"); ok {
			_ = os.MkdirAll(filepath.Dir("/run/"+inRun), 0o755)
			_ = os.WriteFile("/run/"+inRun, nil, 0o644)
		}
		if err := syscall.Mount(ours, path, "", syscall.MS_BIND, ""); err != nil {
			return fmt.Errorf("mount %s: %w", path, err)
		}
	}
	return nil
}

// DNSServer starts one more, for --dns-server, until the test ends.
func (l *Lab) DNSServer(t T, flags ...string) *DNS {
	t.Helper()
	return startDNS(t, "127.0.0.1", l.newPort(), flags...)
}

func startDNS(t T, address string, port int, flags ...string) *DNS {
	t.Helper()
	d := &DNS{Address: fmt.Sprint(address, ":", port), hosts: filepath.Join(dir, "hosts-"+NewUUID())}
	check(t, os.Mkdir(d.hosts, 0o755))
	d.Server = serve(t, logs("started"), append([]string{"dnsmasq", "--no-daemon", "--conf-file=/dev/null",
		"--no-resolv", "--no-hosts", "--local=/test/", "--log-queries", "--bind-interfaces",
		"--listen-address", address, "--port", fmt.Sprint(port), "--hostsdir", d.hosts}, flags...)...)
	return d
}

// Add gives a name addresses, and them the name.
func (d *DNS) Add(t T, name string, ips ...string) {
	t.Helper()
	var lines strings.Builder
	for _, ip := range ips {
		fmt.Fprintln(&lines, ip, name)
	}
	draft, path := WriteFile(t, filepath.Join(dir, NewUUID()), lines.String()), filepath.Join(d.hosts, NewUUID())
	check(t, os.Rename(draft, path))
	Eventually(t, "dnsmasq to read "+name, func() bool { return logs("read " + path)(d.Server) })
}

// WithoutAAAA returns the address of a relay to the server that drops each query for IPv6 addresses.
func (d *DNS) WithoutAAAA(t T) string {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	relay := func(client dns.ResponseWriter, query *dns.Msg) {
		if query.Question[0].Qtype == dns.TypeAAAA {
			return
		}
		if answer, err := dns.Exchange(query, d.Address); err == nil {
			_ = client.WriteMsg(answer)
		}
	}
	go func() { _ = dns.ActivateAndServe(nil, conn, dns.HandlerFunc(relay)) }()
	return conn.LocalAddr().String()
}

// Queries counts those for IPv4 addresses whose name holds text.
func (d *DNS) Queries(t T, text string) (count int) {
	t.Helper()
	for line := range strings.Lines(readFile(t, d.log)) {
		if strings.Contains(line, "query[A] ") && strings.Contains(line, text) {
			count++
		}
	}
	return count
}

// KubeconfigAt returns nodevouch's kubeconfig, with another name or address for the API server.
func (l *Lab) KubeconfigAt(t T, host string) string {
	t.Helper()
	server := fmt.Sprintf("\"https://%s:6443\"\n      tls-server-name: %s", host, apiAddress)
	text := strings.Replace(readFile(t, l.Kubeconfig), `"`+APIURL+`"`, server, 1)
	return WriteFile(t, filepath.Join(dir, "kubeconfig-"+NewUUID()), text)
}
