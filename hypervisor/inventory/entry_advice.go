package inventory

import (
	"net/netip"
	"slices"
)

// EntryAdvice is what the advice to add a manual entry depends on. Its fields are those of Options.
type EntryAdvice struct {
	ReadsApprovedEntries bool
	Service, Lab         string
}

// HowToAddEntry completes "if it is that node, ...". A nil h is for the reader to fill in.
func (inv *Inventory) HowToAddEntry(h *Host, name string, addrs ...netip.Addr) string {
	host, isMAC := inv.entryTarget(h)
	return inv.opts.entryAdvice().How(host, isMAC, name, addrs...)
}

// EntryCommand is the command that HowToAddEntry names. It is empty if that names a flag.
func (inv *Inventory) EntryCommand(h *Host, name string, addrs ...netip.Addr) string {
	host, isMAC := inv.entryTarget(h)
	return inv.opts.entryAdvice().Command(host, isMAC, name, addrs...)
}

func (inv *Inventory) entryTarget(h *Host) (host string, isMAC bool) {
	switch {
	case h != nil:
		return h.ID(), !h.isDomain()
	case len(inv.scope.names) == 0:
		return "MAC", true
	}
	return "DOMAIN", false
}

// How gives `nodevouch approve` where what that stores is read, and else --host.
func (a EntryAdvice) How(host string, isMAC bool, name string, addrs ...netip.Addr) string {
	if command := a.Command(host, isMAC, name, addrs...); command != "" {
		return "run: " + command
	}
	if addr, isAddress := asAddress(name); isAddress {
		// A node that is named by its address needs only that, but --host takes a name too.
		name = "NAME"
		addrs = slices.Compact(append([]netip.Addr{addr}, addrs...))
	}
	value := host + "=" + name
	for _, addr := range addrs {
		value += "," + addr.String()
	}
	return "add --host " + ShellWord(value)
}

// Command is the command that How names. It is empty if that names a flag.
func (a EntryAdvice) Command(host string, isMAC bool, name string, addrs ...netip.Addr) string {
	if !a.ReadsApprovedEntries || IsClusterName(name) {
		return ""
	}
	flags := "--domain " + ShellWord(host)
	if isMAC {
		flags = "--mac " + ShellWord(host)
	}
	for _, addr := range addrs {
		flags += " --address " + addr.String()
	}
	return a.approve(name, flags)
}

func (a EntryAdvice) approve(node, flags string) string {
	command := "nodevouch approve " + ShellWord(node) + " " + flags
	if a.Service != "" {
		command += " --service " + ShellWord(a.Service)
	}
	if a.Lab != "" {
		command += " --cluster " + ShellWord(a.Lab)
	}
	return command
}
