package dhcp

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"
)

const ethersPath = "/etc/ethers"

// lineParser parses the files of dnsmasq. Like dnsmasq, it reads each only once.
func (r *reader) lineParser(as format) func(source) {
	return func(src source) {
		if !r.firstTime(src.id, as) {
			return
		}
		r.refuseLeases(src)
		for at, line := range r.linesOf(src) {
			if err := r.line(at, line, as); err != nil {
				r.warn(at, err.Error())
			}
		}
	}
}

// line returns why the line, or a part of it, was skipped.
func (r *reader) line(at position, line string, as format) error {
	switch {
	case len(line) > maxLineLen:
		return errors.New("the line is too long")
	case as == dnsmasqConfig:
		return r.dnsmasqOption(at, line)
	case as == dnsmasqHostsfile:
		return r.dnsmasqHost(at, splitDnsmasq(line))
	case as == ethersFile:
		return r.ethersLine(line)
	}
	return r.hostsLine(line)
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

// dnsmasqMark matches options that show that a file is dnsmasq's. It leaves out
// those that many programs share, such as user and group.
var dnsmasqMark = anyOf(strings.Fields(`dhcp-.* tftp-.* pxe-.* addn-hosts address all-servers bind-dynamic
	bind-interfaces bogus-nxdomain bogus-priv cache-size clear-on-reload cname conf-dir conf-file dns-forward-max
	dnssec domain domain-needed enable-dbus enable-ra enable-tftp except-interface expand-hosts
	filterwin2k host-record hostsdir interface interface-name keep-in-foreground leasefile-ro
	listen-address local local-service local-ttl localise-queries log-dhcp log-facility log-queries
	mx-host no-daemon no-dhcp-interface no-hosts no-negcache no-ping no-poll no-resolv port
	ptr-record ra-param read-ethers resolv-file server srv-host strict-order trust-anchor txt-record`)...)

func checkDnsmasqOption(line string) (good, resembles bool) {
	name, _, ok := cutDnsmasqOption(line)
	// A bare "address" or "server" is as likely a word in a list.
	return ok && dnsmasqMark.MatchString(name) && strings.ContainsAny(line, "=-"), ok
}

var dnsmasqInclude = anyOf("read-ethers", "conf-(file|dir)", "dhcp-hosts(file|dir)", "addn-hosts", "hostsdir")

func (r *reader) dnsmasqOption(at position, line string) error {
	name, value, ok := cutDnsmasqOption(line)
	if !ok {
		return errors.New("not a dnsmasq option")
	}
	if r.fsys == nil && dnsmasqInclude.MatchString(name) {
		return errors.New(name + " is not followed from here, so its hosts count only if given with --reservations")
	}
	fields := splitDnsmasq(value)
	r.check(len(r.dnsmasq.tags), maxRecords, "tags")
	switch name {
	case "dhcp-host":
		return r.dnsmasqHost(at, fields)
	case "dhcp-range":
		r.dnsmasq.addRange(fields)
		r.rangeTag(at, fields)
	case "dhcp-option", "dhcp-option-force":
		r.dnsmasq.dhcpOption(fields)
	case "host-record":
		return r.hostRecord(fields)
	case "address":
		return r.addressOption(fields[0])
	case "ptr-record":
		return r.ptrRecord(fields)
	case "domain":
		r.domainOption(at, fields)
	case "read-ethers":
		return r.includeAll(at, name, ethersPath, ethersFile, nil)
	case "conf-file":
		// Without a value, it only keeps dnsmasq from reading its default file.
		if fields[0] != "" {
			r.include(at, includePath(at, fields[0]), r.lineParser(dnsmasqConfig))
		}
	case "conf-dir":
		return r.includeAll(at, name, fields[0], dnsmasqConfig, fields[1:])
	case "dhcp-hostsfile", "dhcp-hostsdir":
		return r.includeAll(at, name, strings.Join(fields, ","), dnsmasqHostsfile, nil)
	case "addn-hosts", "hostsdir":
		return r.includeAll(at, name, strings.Join(fields, ","), hostsFile, nil)
	case "conf-script":
		return errors.New("conf-script is not run, so what it prints is missing")
	}
	return nil
}

// includeAll takes a file or a directory.
func (r *reader) includeAll(at position, option, name string, as format, filters []string) error {
	if name == "" {
		return errors.New("the option names no file")
	}
	paths := []string{includePath(at, name)}
	if r.isDir(paths[0]) {
		members, err := r.list(paths[0])
		r.includeFailed(at, err)
		paths = slices.DeleteFunc(members, func(path string) bool { return !passesFilters(path, filters) })
	}
	for _, path := range paths {
		// dnsmasq goes on without any file but a part of its configuration.
		if _, err := r.load(path); as != dnsmasqConfig && errors.Is(err, fs.ErrNotExist) {
			r.warn(at, fmt.Sprintf("%s is set, but %q does not exist", option, path))
			continue
		}
		r.include(at, path, r.lineParser(as))
	}
	return nil
}

// passesFilters applies conf-dir's filters: "*.conf" asks for a suffix, and ".bak" excludes one.
func passesFilters(path string, filters []string) bool {
	asked, matched := false, false
	for _, filter := range filters {
		switch suffix, wanted := strings.CutPrefix(filter, "*"); {
		case suffix == "":
		case wanted:
			asked = true
			matched = matched || strings.HasSuffix(path, suffix)
		case strings.HasSuffix(path, suffix):
			return false
		}
	}
	return matched || !asked
}

func (r *reader) hostRecord(fields []string) error {
	// dnsmasq keeps one address of each family.
	var v4, v6 netip.Addr
	var names []string
	for _, field := range fields {
		switch addr, isAddr := parseAddr(field); {
		case isAddr && addr.Is4():
			v4 = addr
		case isAddr:
			v6 = addr
		case validName(strings.TrimPrefix(field, "*.")):
			names = append(names, field)
		case field != "" && !allOf(field, decimalDigits):
			return errors.New("a field of host-record is not a name, an address or a TTL")
		}
	}
	if len(names) == 0 || !v4.IsValid() && !v6.IsValid() {
		return errors.New("host-record needs a name and an address")
	}
	return r.addNames(names, v4, v6)
}

// addressOption reads "/NAME/.../ADDRESS". dnsmasq also answers for every name under
// each of these, but those are not names of the host.
func (r *reader) addressOption(value string) error {
	parts := strings.Split(value, "/")
	target := parts[len(parts)-1]
	addr, ok := parseAddr(target)
	switch {
	case target == "", target == "#", addr.IsLoopback():
		return nil // The names are blocked.
	case !ok || len(parts) < 3 || parts[0] != "":
		return errors.New("want address=/NAME/ADDRESS")
	}
	for _, name := range parts[1 : len(parts)-1] {
		name = strings.TrimPrefix(name, ".")
		// The ingress's wildcard often points at a worker, and must not cost it its address.
		if validName(name) && !strings.HasPrefix(strings.ToLower(name), "apps.") {
			r.addName(name, addr)
		}
	}
	return nil
}

func (r *reader) ptrRecord(fields []string) error {
	// PTR records also serve to list services.
	if addr := parseReverseName(fields[0]); addr.IsValid() {
		return r.addNames(fields[1:], addr)
	}
	return nil
}
