package inventory

import (
	"slices"
	"strings"
)

// EntryPattern returns a value for --host that gives h the node's name, and names every domain that is
// called like it in the same way. Unlike an entry of `nodevouch approve`, it still holds once the
// cluster and its domains are made anew. It is empty if there is no such pattern, or h is nil.
func (inv *Inventory) EntryPattern(h *Host, node string) string {
	if h == nil {
		return ""
	}
	pattern := patternFor(h.Domain, node)
	entry, err := ParseManualEntry(pattern)
	misnames := func(other *Host) bool { return other != h && inv.wouldMisname(entry, other) }
	if err != nil || slices.ContainsFunc(inv.Hosts(), misnames) {
		return ""
	}
	if inv.IsOneOfSeveral() && !inv.staysWithinLab(pattern, entry) {
		return ""
	}
	return pattern
}

// staysWithinLab reports whether a pattern is safe to give to every cluster of --clusters. It must match no domain
// but this cluster's, and have the cluster's name as its first word, for the sake of the labs that are yet to be made.
func (inv *Inventory) staysWithinLab(pattern string, entry ManualEntry) bool {
	matchesOutsider := func(h *Host) bool {
		_, applies := entry.nameFor(h)
		return applies && !h.inScope()
	}
	hasLabsName := strings.HasPrefix(separators.Replace(pattern), separators.Replace(inv.opts.Lab)+"-")
	return hasLabsName && !slices.ContainsFunc(inv.hosts.all, matchesOutsider)
}

// wouldMisname reports whether an entry would give a host a name that is taken, or other than its own.
func (inv *Inventory) wouldMisname(entry ManualEntry, h *Host) bool {
	name, applies := entry.nameFor(h)
	name = hostName(name)
	if !applies || name == "" || h.hasName(name) {
		return false
	}
	_, isTaken := inv.NameTaken(name, h)
	isGiven := func(n Name) bool {
		return n.Origin == FromFlag || n.Origin == FromApprove || n.Origin == FromReservation
	}
	return isTaken || h.Node != nil || slices.ContainsFunc(h.Names, isGiven)
}

var separators = strings.NewReplacer("_", "-", ".", "-")

// patternFor is empty unless the domain's name ends in the node's first label, with any separators
// between the words. The * stands for the last words that are written alike in both.
func patternFor(domain, node string) string {
	label, _, _ := strings.Cut(node, ".")
	if !strings.HasSuffix("-"+separators.Replace(domain), "-"+label) {
		return ""
	}
	shared := label
	for !strings.HasSuffix(domain, shared) {
		_, shared, _ = strings.Cut(shared, "-")
	}
	if shared == "" || shared == domain {
		return ""
	}
	return strings.TrimSuffix(domain, shared) + "*=" + strings.TrimSuffix(label, shared) + "*" + node[len(label):]
}
