package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// This file warns of hosts whose addresses cannot be learnt.

// missingLeases explains domains that have no address because libvirt serves no DHCP where they are.
func (inv *Inventory) missingLeases() []Problem {
	if inv.src.hasLeaseFile {
		return nil
	}
	probes := &inv.src.probes
	var links []string
	for _, h := range filter(inv.src.domains, func(h *Host) bool { return h.inScope() && len(h.Addresses) == 0 }) {
		cards := filter(h.nics, inv.scope.hasNIC)
		// Where the wire can be asked, a guest needs no lease.
		canAnswer := func(card nic) bool { return h.local && probes.AsksGuests && len(probes.subnetsOn(card.bridge())) > 0 }
		if slices.ContainsFunc(cards, nic.hasGateway) || slices.ContainsFunc(cards, canAnswer) {
			continue
		}
		for _, card := range cards {
			if link := cmp.Or(card.Device, card.Network); link != "" {
				links = appendNew(links, link)
			}
		}
	}
	if len(links) == 0 {
		return nil
	}
	slices.Sort(links)
	const format = "libvirt has no leases on %s, so give that LAN's with --leases FILE"
	return []Problem{{Kind: NoLeases, Found: fmt.Sprintf(format, strings.Join(links, ", "))}}
}

// missingWire tells, where it would be of use, that the wire cannot be asked.
func (inv *Inventory) missingWire() []Problem {
	err := inv.src.probes.Kernel.Err
	hasLocalDomain := slices.ContainsFunc(inv.src.domains, func(h *Host) bool { return h.local })
	if err == nil || !inv.src.probes.AsksGuests || !hasLocalDomain {
		return nil
	}
	p := Problem{Found: err.Error()}
	errors.As(err, &p)
	p.Kind = NoWire
	p.Found = "guests cannot be asked for their static addresses: " + p.Found
	return []Problem{p}
}
