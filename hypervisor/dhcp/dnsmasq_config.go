package dhcp

import (
	"errors"
	"io/fs"
	"net/netip"
	"slices"
	"strings"
)

const ethersPath = "/etc/ethers"

// lineFile parses a file of dnsmasq's. Like dnsmasq, it reads each only once.
func (r *reader) lineFile(src source, as format) {
	first := r.enter(src, as)
	defer r.leave()
	if !first || r.refuseLeases(src) {
		return
	}
	for at, line := range src.lines() {
		switch {
		case r.err != nil:
			return
		case len(line) > maxLineLen:
			r.warn(at, "the line is too long")
		case as == dnsmasqConfig:
			r.dnsmasqOption(at, line)
		case as == dnsmasqHostsfile:
			r.dnsmasqHost(at, splitDnsmasq(line))
		case as == ethersFile:
			r.ethersLine(at, line)
		default:
			r.hostsLine(at, line)
		}
	}
}

// splitDnsmasq splits a value at commas and drops its comment. Neither counts
// between quotes, and a # counts only after a space.
func splitDnsmasq(value string) []string {
	var fields []string
	start, quoted := 0, false
	cut := func(end int) {
		fields = append(fields, strings.ReplaceAll(strings.TrimSpace(value[start:end]), `"`, ""))
		start = end + 1
	}
	for i := range len(value) {
		switch c := value[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == ',':
			cut(i)
		case c == '#' && i > 0 && (value[i-1] == ' ' || value[i-1] == '\t'):
			cut(i)
			return fields
		}
	}
	cut(len(value))
	return fields
}

func cutDnsmasqOption(line string) (name, value string, ok bool) {
	end := strings.IndexAny(line, "=#")
	if end < 0 {
		end = len(line)
	} else if line[end] == '=' {
		value = line[end+1:]
	}
	name = strings.TrimSpace(line[:end])
	return name, value, allOf(name, lowerCase+decimalDigits+"-") && strings.Contains(lowerCase, name[:1])
}

// These show that a file is dnsmasq's. They need not be all its options, and
// leave out those that many programs share, such as user and group.
var (
	dnsmasqOptions = strings.Fields(`addn-hosts address all-servers bind-dynamic bind-interfaces
		bogus-nxdomain bogus-priv cache-size clear-on-reload cname conf-dir conf-file dns-forward-max
		dnssec domain domain-needed enable-dbus enable-ra enable-tftp except-interface expand-hosts
		filterwin2k host-record hostsdir interface interface-name keep-in-foreground leasefile-ro
		listen-address local local-service local-ttl localise-queries log-dhcp log-facility log-queries
		mx-host no-daemon no-dhcp-interface no-hosts no-negcache no-ping no-poll no-resolv port
		ptr-record ra-param read-ethers resolv-file server srv-host strict-order trust-anchor txt-record`)
	dnsmasqOptionPrefixes = []string{"dhcp-", "tftp-", "pxe-"}
)

func judgeDnsmasqOption(line string) (good, resembles bool) {
	name, _, ok := cutDnsmasqOption(line)
	known := slices.Contains(dnsmasqOptions, name) ||
		slices.ContainsFunc(dnsmasqOptionPrefixes, func(p string) bool { return strings.HasPrefix(name, p) })
	// A bare "address" or "server" is as likely a word in a list.
	return ok && known && strings.ContainsAny(line, "=-"), ok
}

func (r *reader) dnsmasqOption(at position, line string) {
	name, value, ok := cutDnsmasqOption(line)
	if !ok {
		r.warn(at, "not a dnsmasq option")
		return
	}
	fields := splitDnsmasq(value)
	switch name {
	case "dhcp-host":
		r.dnsmasqHost(at, fields)
	case "dhcp-range":
		r.dnsmasq.addRange(fields)
	case "host-record":
		r.hostRecord(at, fields)
	case "domain":
		r.addDomain(fields[0])
	case "read-ethers":
		r.readEthers(at)
	case "conf-file":
		// Without a value, it only keeps dnsmasq from reading its default file.
		if fields[0] != "" {
			r.dnsmasqInclude(at, includePath(at, fields[0]), dnsmasqConfig)
		}
	case "conf-dir":
		r.dnsmasqIncludeAll(at, fields[0], dnsmasqConfig, suffixFilter(fields[1:]))
	case "dhcp-hostsfile", "dhcp-hostsdir":
		r.dnsmasqIncludeAll(at, strings.Join(fields, ","), dnsmasqHostsfile, nil)
	case "addn-hosts", "hostsdir":
		r.dnsmasqIncludeAll(at, strings.Join(fields, ","), hostsFile, nil)
	case "conf-script":
		r.warn(at, "conf-script is not run, so what it prints is missing")
	}
}

func (r *reader) dnsmasqInclude(at position, path string, as format) {
	if src, ok := r.loadIncluded(at, path); ok {
		r.lineFile(src, as)
	}
}

// dnsmasqIncludeAll takes a file or a directory.
func (r *reader) dnsmasqIncludeAll(at position, name string, as format, keep func(string) bool) {
	if name == "" {
		r.warn(at, "the option names no file")
		return
	}
	paths := []string{includePath(at, name)}
	if r.isDir(paths[0]) {
		paths = r.list(paths[0], keep)
	}
	for _, path := range paths {
		r.dnsmasqInclude(at, path, as)
	}
}

// suffixFilter reads conf-dir's filters: "*.conf" asks for a suffix, and ".bak" bars one.
func suffixFilter(filters []string) func(name string) bool {
	return func(name string) bool {
		asked, matched := false, false
		for _, filter := range filters {
			switch suffix, wanted := strings.CutPrefix(filter, "*"); {
			case suffix == "":
			case wanted:
				asked, matched = true, matched || strings.HasSuffix(name, suffix)
			case strings.HasSuffix(name, suffix):
				return false
			}
		}
		return matched || !asked
	}
}

// readEthers takes a missing file lightly: most systems have none, and the
// configuration does not name it.
func (r *reader) readEthers(at position) {
	if _, err := r.fsys.Stat(ethersPath); errors.Is(err, fs.ErrNotExist) {
		r.dependOn(ethersPath)
		r.warn(at, "read-ethers is set, but "+ethersPath+" does not exist")
		return
	}
	r.dnsmasqInclude(at, ethersPath, ethersFile)
}

func (r *reader) hostRecord(at position, fields []string) {
	// dnsmasq keeps one address of each family.
	var v4, v6 netip.Addr
	var names []string
	for _, field := range fields {
		switch addr, isAddr := parseAddr(field); {
		case isAddr && addr.Is4():
			v4 = addr
		case isAddr:
			v6 = addr
		case validName(field):
			names = append(names, strings.Clone(field))
		case field != "" && !allOf(field, decimalDigits):
			r.warn(at, "a field of host-record is not a name, an address or a TTL")
			return
		}
	}
	if len(names) == 0 || !v4.IsValid() && !v6.IsValid() {
		r.warn(at, "host-record needs a name and an address")
	}
	for _, name := range names {
		for _, addr := range []netip.Addr{v4, v6} {
			if addr.IsValid() {
				r.file.Names = append(r.file.Names, Name{Name: name, Addr: addr})
			}
		}
	}
}
