package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// ApprovedEntry is a manual entry that `nodevouch approve` has left in the cluster.
type ApprovedEntry struct {
	Node string
	// UUID is a domain's, and Domain its name at the time. A physical machine has a MAC instead.
	UUID, Domain, MAC string
	Addrs             []netip.Addr
	// Err is why it cannot be read.
	Err error
}

// String puts the entry into words.
func (s ApprovedEntry) String() string {
	if s.Err != nil {
		return s.Node + " cannot be read: " + s.Err.Error()
	}
	text := s.Node + " is " + s.host()
	for _, addr := range s.Addrs {
		text += ", at " + addr.String()
	}
	return text
}

func (s ApprovedEntry) host() string {
	if s.UUID == "" {
		return "the physical machine " + s.MAC + " (no domain had that MAC)"
	}
	return "domain " + cmp.Or(s.Domain, s.UUID)
}

// Check says what is wrong with the node's name or its addresses.
func (s ApprovedEntry) Check() error {
	unfit := func(addr netip.Addr) bool { return addr.Zone() != "" || addr.Is4In6() || !addr.IsGlobalUnicast() }
	switch {
	case s.Err != nil:
		return s.Err
	case s.Node == "" || CanonicalName(s.Node) != s.Node:
		return fmt.Errorf("%q is not a node's name, which is a DNS name in lower case", s.Node)
	case IsClusterName(s.Node):
		return fmt.Errorf("%s stands for the cluster or for any machine, so no one host may have it", s.Node)
	case slices.ContainsFunc(s.Addrs, unfit):
		return fmt.Errorf("%s is not an address that a host can have", find(s.Addrs, unfit))
	}
	return nil
}

// manualEntries are those of --host and of `nodevouch approve`, in a fixed order.
type manualEntries struct {
	usable []ManualEntry
	// unseen are the approved ones whose domain may be on a hypervisor that is down.
	unseen   []ApprovedEntry
	problems []Problem
}

func readManualEntries(opts Options, src sources) manualEntries {
	var entries manualEntries
	entries.usable = sorted(opts.ManualEntries, func(a, b ManualEntry) int { return cmp.Compare(a.text, b.text) })
	report := func(kind ProblemKind, s ApprovedEntry, is, when string) {
		command := opts.entryAdvice().approve(s.Node, "--forget")
		found := fmt.Sprintf("what was approved by hand for %q %s", s.Node, is)
		p := Problem{Kind: kind, Found: found, Fix: when + "run: " + command, Command: command}
		entries.problems = append(entries.problems, p)
	}
	for _, s := range sorted(opts.ApprovedEntries, func(a, b ApprovedEntry) int { return cmp.Compare(a.Node, b.Node) }) {
		err := s.Check()
		if err == nil && s.UUID == "" && CanonicalMAC(s.MAC) == "" {
			err = errors.New("it names no domain and no MAC")
		}
		switch {
		case err != nil:
			report(SkippedLine, s, "is ignored: "+err.Error(), "")
		case s.UUID == "" || slices.ContainsFunc(src.domains, func(h *Host) bool { return h.HasUUID(s.UUID) }):
			entries.usable = append(entries.usable, s.manualEntry())
		case src.domainsUnread != "":
			entries.unseen = append(entries.unseen, s)
		default:
			// A new domain under the old name inherits nothing, and is kept from nothing.
			report(Unmatched, s, "is for "+s.host()+", which is not here", "if it has been deleted, ")
		}
	}
	return entries
}

func (o Options) entryAdvice() EntryAdvice {
	return EntryAdvice{o.ReadsApprovedEntries, o.Service, o.Lab}
}

func (s ApprovedEntry) manualEntry() ManualEntry {
	entry := ManualEntry{origin: FromApprove, uuid: s.UUID, name: s.Node, addrs: s.Addrs}
	if s.UUID == "" {
		entry.mac = CanonicalMAC(s.MAC)
	}
	if addr, isAddress := asAddress(s.Node); isAddress {
		entry.name, entry.addrs = "", appendNew(slices.Clip(s.Addrs), addr)
	}
	return entry
}

// ResolveEntry returns the entry for the one host that its Domain, which may be a UUID, or its MAC means.
func (inv *Inventory) ResolveEntry(s ApprovedEntry) (ApprovedEntry, error) {
	what := "the name " + s.Domain
	found := inv.hosts.byMAC[s.MAC]
	if s.MAC != "" {
		what = "the MAC " + s.MAC
	}
	for _, h := range inv.hosts.byUUID {
		if s.MAC == "" && (h.Domain == s.Domain || h.HasUUID(s.Domain)) {
			found = append(found, h)
		}
	}
	inScope := filter(found, func(h *Host) bool { return h.inScope() })
	switch unread := inv.Unread(); {
	case len(inScope) > 1:
		return s, fmt.Errorf("%d domains have %s; give the UUID of one with --domain", len(inScope), what)
	case len(inScope) == 1:
		s.UUID, s.Domain = inScope[0].UUID, inScope[0].Domain
	case len(unread) > 0:
		return s, errors.New(unread[0])
	case len(found) > 0 && len(inv.Problems()) > 0:
		return s, errors.New(inv.Problems()[0])
	case len(found) > 0:
		h := slices.MinFunc(found, func(a, b *Host) int { return cmp.Compare(a.UUID, b.UUID) })
		return s, fmt.Errorf("%s is not one of this cluster's hosts: %s", h, h.Excluded.Why)
	case s.MAC == "":
		return s, fmt.Errorf("libvirt has no domain named %q; nodevouch hosts lists them", s.Domain)
	}
	if s.UUID != "" {
		s.MAC = ""
	}
	return s, nil
}
