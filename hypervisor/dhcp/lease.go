package dhcp

import (
	"net/netip"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// leaseFields builds a lease from text, and keeps the first mistake. Each label
// is what the format calls the field.
type leaseFields struct {
	inventory.Lease
	problem string
}

// check does not quote the field, since a file that was given by mistake may hold a secret.
func (l *leaseFields) check(ok bool, label string) {
	if !ok && l.problem == "" {
		l.problem = "bad " + label
	}
}

func (l *leaseFields) setAddr(label, text string) {
	addr, ok := parseAddr(text)
	l.check(ok, label)
	l.Addr = addr
}

// setExpiry reads a Unix time in which 0 stands for never.
func (l *leaseFields) setExpiry(label, text string) {
	expiry, ok := parseUnixTime(text)
	l.check(ok, label)
	if expiry.Unix() == 0 {
		expiry = time.Time{}
	}
	l.Expiry = expiry
}

func (l *leaseFields) setDnsmasqMAC(label, text string) {
	mac, ok := parseDnsmasqMAC(text)
	l.check(ok || otherHardware.MatchString(text), label)
	l.MAC = mac
}

// setHardware takes an address of any length, since the guest sets that.
func (l *leaseFields) setHardware(label, text string) {
	hardware, ok := parseHex(text)
	l.check(ok || text == "", label)
	if len(hardware) == macLen {
		l.MAC = formatHex(hardware)
	}
}

func (l *leaseFields) setHexID(label, text string) {
	id, ok := parseHex(text)
	l.check(ok || text == "", label)
	l.setID(id)
}

// setID must come after the address and the MAC. Beside a MAC, an IPv4 client
// id is left out, since the guest chooses it.
func (l *leaseFields) setID(id []byte) {
	switch {
	case l.Addr.Is6():
		l.DUID = formatHex(id)
	case l.MAC == "":
		l.DUID = clientIDAsDUID(id)
	}
}

func (r *reader) addLease(at position, l leaseFields) {
	if l.problem != "" {
		r.warn(at, l.problem)
		return
	}
	r.count(1)
	r.file.Leases = append(r.file.Leases, l.Lease)
}

// journal keeps the last record for each key, in the order of first appearance.
type journal[K comparable, V inventory.Lease | hostEntry] struct {
	order []K
	// records has nil for one that has ended.
	records map[K]*V
}

type leaseJournal = journal[netip.Addr, inventory.Lease]

func (j *journal[K, V]) put(r *reader, key K, record V, live bool) {
	if j.records == nil {
		j.records = map[K]*V{}
	}
	switch known := lo.HasKey(j.records, key); {
	case known:
		j.records[key] = lo.Ternary(live, &record, nil)
	case live:
		r.count(1)
		j.order = append(j.order, key)
		j.records[key] = &record
	}
}

func (j *journal[K, V]) live() (records []V) {
	for _, key := range j.order {
		if record := j.records[key]; record != nil {
			records = append(records, *record)
		}
	}
	return records
}
