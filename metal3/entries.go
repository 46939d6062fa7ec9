package metal3

import (
	"net/netip"
	"slices"
)

const (
	internalIP  = "InternalIP"
	internalDNS = "InternalDNS"
	hostname    = "Hostname"
)

// MachineAddress is an entry of a Machine's status.addresses. A BareMetalHost's IPs and
// hostname count as entries of the types InternalIP and Hostname.
type MachineAddress struct {
	Type    string `json:"type"`
	Address string `json:"address"`
}

func isIP(a MachineAddress) bool   { return a.Type == internalIP }
func isName(a MachineAddress) bool { return a.Type == internalDNS || a.Type == hostname }

func ipEntry(addr netip.Addr) MachineAddress { return MachineAddress{internalIP, addr.String()} }

// canonical spells an IP as a kubelet does. The node linker compares text.
func (a MachineAddress) canonical() MachineAddress {
	if addr := parseIP(a.Address); isIP(a) && addr.IsValid() {
		return ipEntry(addr)
	}
	return a
}

func canonical(entries []MachineAddress) []MachineAddress {
	spelt := make([]MachineAddress, len(entries))
	for i, entry := range entries {
		spelt[i] = entry.canonical()
	}
	return spelt
}

// lists reports whether addr is among the entries, however it is spelt.
func lists(entries []MachineAddress, addr netip.Addr) bool {
	return slices.ContainsFunc(entries, func(e MachineAddress) bool { return isIP(e) && parseIP(e.Address) == addr })
}

// common returns those of the entries that are among the others.
func common(entries, others []MachineAddress) []MachineAddress {
	return slices.DeleteFunc(canonical(entries), func(e MachineAddress) bool { return !slices.Contains(others, e) })
}

// parseIP returns the zero address for text that is none.
func parseIP(text string) netip.Addr {
	if text == "" {
		return netip.Addr{}
	}
	addr, _ := netip.ParseAddr(text)
	return addr.Unmap()
}

// toFront returns the list with the item at that place first. A place below zero changes nothing.
func toFront[T any](list []T, at int) []T {
	if at < 0 {
		return list
	}
	return slices.Concat(list[at:at+1], list[:at], list[at+1:])
}
