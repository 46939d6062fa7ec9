package metal3

import "slices"

// These bound the annotation, which counts against the API server's limit for an object's metadata.
const (
	mostRemovals = 32
	// longestValue is that of a DNS name.
	longestValue = 253
)

// Removal is an entry that nodevouch took out of an object. It is kept in the object's annotation
// for people to read, and is never evidence.
type Removal struct {
	MachineAddress
	// MAC is the card that a BareMetalHost had the address on.
	MAC string `json:"mac,omitempty"`
	// Ours is set if nodevouch had written the entry itself.
	Ours bool `json:"ours,omitempty"`
}

// removals returns the entries that are there before a write and not after it. written are
// nodevouch's entries before it, and nics the cards of a BareMetalHost.
func removals(before, after, written []MachineAddress, nics []NIC) []Removal {
	var removed []Removal
	for _, entry := range before {
		if entry.Address == "" || slices.Contains(canonical(after), entry.canonical()) {
			continue
		}
		removal := Removal{MachineAddress: entry, Ours: slices.Contains(written, entry.canonical())}
		if card := slices.IndexFunc(nics, func(n NIC) bool { return n.IP == entry.Address }); card >= 0 {
			removal.MAC = nics[card].MAC
		}
		removed = append(removed, removal)
	}
	return removed
}

// withRemovals adds to the removals that an object keeps. If they are too many, nodevouch's own are
// dropped first, oldest first, so that a guest which keeps changing its lease cannot push out what
// inspection found. After those, the newest are dropped, since the oldest are the original ones.
func withRemovals(kept, added []Removal) []Removal {
	kept = slices.Clone(kept)
	for _, removal := range added {
		removal.Address, removal.MAC = cut(removal.Address), cut(removal.MAC)
		if !slices.Contains(kept, removal) {
			kept = append(kept, removal)
		}
	}
	for len(kept) > mostRemovals {
		at := slices.IndexFunc(kept, func(r Removal) bool { return r.Ours })
		if at < 0 {
			return kept[:mostRemovals]
		}
		kept = slices.Delete(kept, at, at+1)
	}
	return kept
}

func cut(value string) string {
	characters := []rune(value)
	return string(characters[:min(len(characters), longestValue)])
}
