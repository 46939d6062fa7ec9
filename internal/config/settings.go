package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/libvirt"
)

type shape int

const (
	single shape = iota
	boolean
	list
	// commaList is a list whose items cannot hold a comma, so one may separate them.
	commaList
)

func (s shape) isList() bool { return s == list || s == commaList }

// setting is a flag, a YAML key of the same name, and a variable.
type setting struct {
	name  string
	short string
	shape shape
	usage string
	// preset is the default, unless the variable otherVariable is set.
	preset        string
	otherVariable string
	// cluster marks a setting that means nothing without a cluster.
	cluster bool
	// isPath makes a relative value in a file start from that file's directory.
	isPath bool
	// isGlob marks a path that is a pattern.
	isGlob bool
	apply  func(cfg *Config, text string) error
}

var settings = []setting{
	{name: "kubeconfig", cluster: true, isPath: true,
		usage: "the cluster's kubeconfig `FILE`, which may appear later (default: as in kubectl)",
		apply: func(c *Config, text string) error { c.Kubeconfig = text; return nil }},
	{name: "context", cluster: true,
		usage: "use the kubeconfig context with this `NAME`",
		apply: func(c *Config, text string) error { c.Context = text; return nil }},
	{name: "clusters", shape: list, cluster: true, isPath: true, isGlob: true,
		usage: "take each kubeconfig that matches this quoted `GLOB`, now or later, as a cluster (repeatable)",
		apply: addClusters},
	{name: "cluster", cluster: true,
		usage: "of the clusters that --clusters or a service finds, take the one with this `NAME`",
		apply: func(c *Config, text string) error { c.Cluster = text; return nil }},
	{name: "machines-kubeconfig", cluster: true, isPath: true,
		usage: "the kubeconfig `FILE` of the management cluster, if BareMetalHosts live apart from Nodes",
		apply: func(c *Config, text string) error { c.MachinesKubeconfig = text; return nil }},
	{name: "machines-context", cluster: true,
		usage: "the `NAME` of the management cluster's context",
		apply: func(c *Config, text string) error { c.MachinesContext = text; return nil }},
	{name: "libvirt", shape: list, preset: "qemu:///system", otherVariable: "LIBVIRT_DEFAULT_URI",
		usage: "read libvirt at this `URI`, or none (repeatable; default: LIBVIRT_DEFAULT_URI, else qemu:///system)",
		apply: addLibvirt},
	{name: "network", shape: commaList,
		usage: "the `NAME` of the cluster's network or bridge " +
			"(repeatable; default: the API server's for run, all for hosts)",
		apply: addText(func(c *Config) *[]string { return &c.Hosts.Networks })},
	{name: "only", shape: commaList,
		usage: "keep only the domains that match this `GLOB` (repeatable)",
		apply: addPattern(func(c *Config) *[]string { return &c.Hosts.Only })},
	{name: "exclude", shape: commaList,
		usage: "leave out the domains that match this `GLOB` (repeatable)",
		apply: addPattern(func(c *Config) *[]string { return &c.Hosts.Exclude })},
	{name: "leases", shape: list, isPath: true,
		usage: "read a DHCP server's lease `FILE`: dnsmasq, dhcpd, Kea, odhcpd or libvirt (repeatable)",
		apply: addText(func(c *Config) *[]string { return &c.Sources.Leases })},
	{name: "reservations", shape: list, isPath: true,
		usage: "read a DHCP server's configuration, or a hosts or zone `FILE` (repeatable)",
		apply: addText(func(c *Config) *[]string { return &c.Sources.Reservations })},
	{name: "host", shape: list,
		usage: "state a host's name and static addresses as `DOMAIN_OR_MAC=NAME[,IP...]` (repeatable)",
		apply: addHost},
	{name: "dns-domain", shape: commaList,
		usage: "host names also stand in the DNS domain with this `NAME` (repeatable)",
		apply: addDNSDomain},
	{name: "dns-server", shape: commaList, preset: "system",
		usage: "look up node names at this `ADDRESS`, or none (repeatable; default: this machine's resolver)",
		apply: addDNSServer},
	{name: "probe", shape: boolean, preset: "true",
		usage: "ask this machine's guests for their addresses, and check their kubelets",
		apply: setBool(func(c *Config) *bool { return &c.Probe.Probe })},
	{name: "require-reservation", shape: boolean,
		usage: "ignore the names that guests chose",
		apply: setBool(func(c *Config) *bool { return &c.Hosts.RequireReservation })},
	{name: "require-kubelet", shape: boolean, preset: "true", cluster: true,
		usage: "approve a client CSR only if the host's own kubelet is seen to be asking",
		apply: setBool(func(c *Config) *bool { return &c.Policy.RequireKubelet })},
	{name: "allow-address", shape: commaList, cluster: true,
		usage: "let serving CSRs carry unclaimed addresses in this `CIDR` (repeatable)",
		apply: addAllowAddress},
	{name: "bootstrapper", shape: list, cluster: true,
		usage: "also take client CSRs from this `USER` (repeatable)",
		apply: addText(func(c *Config) *[]string { return &c.Policy.Bootstrappers })},
	{name: "approve", shape: boolean, preset: "true", cluster: true,
		usage: "approve the CSRs that match",
		apply: setBool(func(c *Config) *bool { return &c.Approve })},
	{name: "patch-addresses", shape: boolean, preset: "true", cluster: true,
		usage: "write addresses into Machines and BareMetalHosts",
		apply: setBool(func(c *Config) *bool { return &c.PatchAddresses })},
	{name: "once", shape: boolean, cluster: true,
		usage: "make one pass, print the verdicts and exit",
		apply: setBool(func(c *Config) *bool { return &c.Once })},
	{name: "dry-run", shape: boolean, cluster: true,
		usage: "say what would be done, and write nothing",
		apply: setBool(func(c *Config) *bool { return &c.DryRun })},
	{name: "listen", cluster: true,
		usage: "serve /metrics, /healthz and /readyz at this `ADDRESS`, such as 127.0.0.1:9440",
		apply: setListen},
	{name: "audit-log", cluster: true, isPath: true,
		usage: "append each decision and its evidence to this `FILE`, as JSON Lines",
		apply: func(c *Config, text string) error { c.AuditLog = text; return nil }},
	{name: "report-dir", cluster: true, isPath: true,
		usage: "leave the last snapshot, the audit log and a summary in this `DIR`",
		apply: func(c *Config, text string) error { c.ReportDir = text; return nil }},
	{name: "output", short: "o", preset: "table",
		usage: "print results in this `FORMAT`: table or json",
		apply: setOutput},
	{name: "log-level", preset: "info",
		usage: "log from this `LEVEL` up: debug, info, warn or error",
		apply: setLogLevel},
	{name: "log-format", preset: "text",
		usage: "log in this `FORMAT`: text or json",
		apply: func(c *Config, text string) error { c.LogJSON = text == "json"; return oneOf(text, "text", "json") }},
}

// allFlags also has the flag that names the config file.
var allFlags = append([]setting{{name: configFlag, isPath: true}}, settings...)

func oneOf(text string, choices ...string) error {
	if !slices.Contains(choices, text) {
		return fmt.Errorf("%q is not one of %s", text, strings.Join(choices, ", "))
	}
	return nil
}

var truth = map[string]bool{
	"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false,
}

func setBool(field func(*Config) *bool) func(*Config, string) error {
	return func(c *Config, text string) error {
		on, known := truth[strings.ToLower(text)]
		if !known {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		*field(c) = on
		return nil
	}
}

func setOutput(c *Config, text string) error {
	c.JSON = text == "json"
	if slices.Contains([]string{"hosts", "ssh-config", "ansible"}, text) {
		c.Export = text
		return nil
	}
	if err := oneOf(text, "table", "json"); err != nil {
		return fmt.Errorf("%w; the command hosts also has hosts, ssh-config and ansible", err)
	}
	return nil
}

func setLogLevel(c *Config, text string) (err error) {
	// The levels above error would hide why the program ended.
	c.LogLevel, err = logrus.ParseLevel(text)
	if err != nil || c.LogLevel < logrus.ErrorLevel {
		return oneOf(text, "debug", "info", "warn", "error")
	}
	return nil
}

func setListen(c *Config, text string) error {
	_, port, err := net.SplitHostPort(text)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("%q is not an address and a port, such as 127.0.0.1:9440 or :9440", text)
	}
	c.Listen = text
	return nil
}

func addLibvirt(c *Config, uri string) error {
	switch {
	case uri == "none" && len(c.Sources.Libvirt) == 0:
		c.noLibvirt = true
		return nil
	case uri == "none" || c.noLibvirt:
		return errors.New("none cannot be given along with a URI")
	}
	c.Sources.Libvirt = append(c.Sources.Libvirt, uri)
	// This only parses the URI.
	_, err := libvirt.New(uri)
	return err
}

func addText(field func(*Config) *[]string) func(*Config, string) error {
	return func(c *Config, text string) error {
		*field(c) = append(*field(c), text)
		return nil
	}
}

func addPattern(field func(*Config) *[]string) func(*Config, string) error {
	return func(c *Config, glob string) error {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("%q is not a valid pattern", glob)
		}
		return addText(field)(c, glob)
	}
}

func addHost(c *Config, text string) error {
	entry, err := inventory.ParseManualEntry(text)
	if err != nil {
		return fmt.Errorf("in %q: %w", text, err)
	}
	c.Hosts.ManualEntries = append(c.Hosts.ManualEntries, entry)
	return nil
}

func addDNSDomain(c *Config, text string) error {
	domain := inventory.CanonicalName(strings.TrimPrefix(text, "."))
	if domain == "" {
		return fmt.Errorf("%q is not a valid DNS name", text)
	}
	c.Hosts.DNSDomains = append(c.Hosts.DNSDomains, domain)
	return nil
}

func addDNSServer(c *Config, text string) error {
	const dnsPort = 53
	isWord := text == "none" || text == "system"
	if c.resolverWord != "" || isWord && c.Probe.Resolver {
		return errors.New("none and system cannot be given along with anything else")
	}
	c.Probe.Resolver = text != "none"
	if isWord {
		c.resolverWord = text
		return nil
	}
	server, err := netip.ParseAddrPort(text)
	if addr, addrErr := netip.ParseAddr(strings.Trim(text, "[]")); addrErr == nil {
		server, err = netip.AddrPortFrom(addr, dnsPort), nil
	}
	if err != nil || server.Port() == 0 {
		return fmt.Errorf("%q is not an IP address, such as 192.0.2.53 or 192.0.2.53:5353, and not none", text)
	}
	c.Probe.DNSServers = append(c.Probe.DNSServers, server)
	return nil
}

func addAllowAddress(c *Config, text string) error {
	prefix, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil && addr.Zone() == "" {
		prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	if err != nil || prefix.Addr().Is4In6() {
		return fmt.Errorf("%q is neither an address nor a range such as 192.0.2.0/24", text)
	}
	c.Policy.AllowAddresses = append(c.Policy.AllowAddresses, prefix.Masked())
	return nil
}
