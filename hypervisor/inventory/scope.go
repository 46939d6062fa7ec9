package inventory

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// scope is the choice of networks.
type scope struct {
	names    []string
	why      string
	problems []string
	// noLeases says where libvirt has no leases to give, or is empty.
	noLeases string
}

func (j *joiner) everyNetwork() bool { return j.opts.EveryNetwork && len(j.opts.Networks) == 0 }

func (j *joiner) isChosen(card nic) bool {
	return j.everyNetwork() ||
		card.Device != "" && slices.Contains(j.opts.Networks, card.Device) ||
		slices.ContainsFunc(card.nets, func(n *network) bool { return n.chosen })
}

// lanOf returns nil for the files and the cluster's networks, which describe one
// lab between them. Any other network is a lab of its own.
func (j *joiner) lanOf(n *network) *network {
	if n.isFile() || n.chosen && !j.everyNetwork() {
		return nil
	}
	return n
}

// sameLAN reports whether an address means the same in two records. A record
// with no network holds everywhere.
func (j *joiner) sameLAN(a, b *network) bool {
	return a == nil || b == nil || j.lanOf(a) == j.lanOf(b) || a.isFile() && b.used || b.isFile() && a.used
}

// markScope decides which machines are hosts, and notes the records that they
// need but that cannot be relied on.
func (j *joiner) markScope() {
	for _, m := range j.machines {
		if m.inScope = j.admit(m); !m.inScope {
			continue
		}
		j.hosts = append(j.hosts, &m.Host)
		for _, card := range m.nics {
			for _, n := range card.nets {
				n.used = true
			}
		}
	}
	if len(j.hosts) == 0 && slices.ContainsFunc(j.machines, func(m *machine) bool { return m.wayIn[0] == "--only" }) {
		j.oddities = append(j.oddities, "--only leaves out every host")
	}
	for _, n := range j.ledgers {
		if n.used = n.used || n.chosen; !n.used || n.unread == "" {
			continue
		}
		j.unread = append(j.unread, n.unread)
		for _, m := range j.machines {
			if m.isOn(n) {
				m.Unread = n.unread
			}
		}
	}
}

// noteLinksWithoutLeases explains hosts that have no address because libvirt
// serves no DHCP where they are.
func (j *joiner) noteLinksWithoutLeases() {
	var links []string
	for _, m := range j.machines {
		if j.hasLeaseFile || !m.inScope || !m.isDomain() || len(m.Addresses) > 0 {
			continue
		}
		served, unserved := false, []string(nil)
		for _, card := range m.nics {
			if link := cmp.Or(card.Device, card.Network); j.isChosen(card) && link != "" {
				served = served || slices.ContainsFunc(card.nets, func(n *network) bool { return len(n.Gateways) > 0 })
				unserved = append(unserved, link)
			}
		}
		if !served {
			links = append(links, unserved...)
		}
	}
	if slices.Sort(links); len(links) > 0 {
		j.scope.noLeases = fmt.Sprintf("libvirt has no leases on %s, so give that LAN's with --leases FILE", strings.Join(slices.Compact(links), ", "))
		j.oddities = append(j.oddities, j.scope.noLeases)
	}
}

// admit reports whether m is in scope, and otherwise notes why not.
func (j *joiner) admit(m *machine) bool {
	names := []string{m.Domain}
	switch {
	case !m.isDomain() && len(j.opts.Only) == 0:
		return true
	case !m.isDomain() && len(m.labels) > 0:
		names = slices.Concat(m.MACs, m.labels)
		for _, label := range m.labels {
			names = append(names, ShortName(label))
		}
	case !m.isDomain():
		names = slices.Concat([]string{m.label}, m.leaseLabels)
	case len(m.Networks) == 0 && !j.everyNetwork():
		m.outOfScope = "it is on no network"
		return false
	case !slices.ContainsFunc(m.nics, j.isChosen):
		m.outOfScope = "it is on another network (" + strings.Join(m.Networks, ", ") + ")"
		m.wayIn = [2]string{"--network", strings.Join(slices.Concat(j.scope.names, m.Networks), ",")}
		return false
	}
	if !slices.ContainsFunc(names, j.passesOnly) {
		m.outOfScope, m.wayIn = "--only leaves it out", [2]string{"--only", names[0]}
		return false
	}
	return true
}

func (j *joiner) passesOnly(name string) bool {
	return len(j.opts.Only) == 0 || slices.ContainsFunc(j.opts.Only, func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok
	})
}

// apart reports whether two machines are in different labs, so that they may
// have the same name.
func (j *joiner) apart(a, b *machine) bool {
	if !j.everyNetwork() || len(a.Networks) == 0 || len(b.Networks) == 0 {
		return false
	}
	return !slices.ContainsFunc(a.Networks, func(name string) bool { return slices.Contains(b.Networks, name) })
}
