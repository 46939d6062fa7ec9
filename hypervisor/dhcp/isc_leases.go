package dhcp

import (
	"strings"
	"time"
)

type iscJournal struct {
	iscParser
	leases leaseJournal
	hosts  journal[string, Reservation]
}

func (r *reader) iscJournal(src source) {
	j := iscJournal{iscParser: iscParser{iscScanner: newISCScanner(src), r: r}}
	j.file(func(st iscStatement) {
		switch {
		case st.is(iscOpen, "lease", 2):
			j.lease4(st)
		case st.is(iscOpen, "ia-na", 2), st.is(iscOpen, "ia-ta", 2):
			j.association(st)
		case st.is(iscOpen, "host", 2):
			j.omapiHost(st)
		case st.ending == iscBroken && !j.cut:
			r.warn(st.at, iscBrokenWhy)
		default:
			j.skip(st)
		}
	})
	r.file.Leases, r.file.Reservations = j.leases.finish(), j.hosts.finish()
}

// iscBinding is the content of a lease or iaaddr block.
type iscBinding struct {
	Lease
	clientID        []byte
	active, hasEnds bool
	// fault is the first mistake in the block.
	fault   string
	faultAt position
}

// live is false without an ends statement, which dhcpd takes for long past.
func (b *iscBinding) live() bool { return b.active && b.hasEnds }

func (b *iscBinding) spoil(at position, why string) {
	if b.fault == "" {
		b.fault, b.faultAt = why, at
	}
}

func (j *iscJournal) binding(head iscStatement) (b iscBinding, closed bool) {
	var ok bool
	if b.Addr, ok = parseAddr(head.words[1].text); !ok {
		b.spoil(head.at, "bad address "+quote(head.words[1].text))
	}
	closed = j.block(true, func(st iscStatement) {
		switch {
		case st.ending == iscBroken:
			b.spoil(st.at, iscBrokenWhy)
		case st.ending == iscOpen:
			j.skip(st)
		case !b.read(st):
			b.spoil(st.at, "bad "+st.word(0)+" statement")
		}
	})
	return b, closed
}

func (b *iscBinding) read(st iscStatement) (ok bool) {
	n := len(st.words)
	switch st.word(0) {
	case "binding":
		b.active = st.word(2) == "active"
		return n == 3
	case "ends":
		b.Expiry, b.hasEnds = parseISCDate(st)
		return b.hasEnds
	case "hardware":
		if st.word(1) != "ethernet" || n == 2 {
			return true
		}
		// The guest sets the length of its hardware address.
		hardware, ok := parseHex(st.word(2))
		if len(hardware) == macLen {
			b.MAC = formatHex(hardware)
		}
		return ok && n == 3
	case "uid":
		if n == 2 {
			b.clientID, ok = st.words[1].bytes()
		}
		return ok
	case "client-hostname":
		if n == 2 {
			b.Name = st.words[1].value()
		}
		return n == 2
	}
	return true
}

func parseISCDate(st iscStatement) (time.Time, bool) {
	switch n := len(st.words); {
	case n == 2 && st.word(1) == "never":
		return time.Time{}, true
	case n == 3 && st.word(1) == "epoch":
		return parseUnixTime(st.word(2))
	case n == 4:
		t, err := time.Parse("2006/1/2 15:4:5", st.word(2)+" "+st.word(3))
		// The year 1 would be the zero time, and so never end.
		return t, err == nil && t.Unix() >= 0
	}
	return time.Time{}, false
}

// finished reports a record that broke off, unless it is the one being written.
func (j *iscJournal) finished(at position, closed bool) bool {
	if !closed && j.again {
		j.r.warn(at, "the record lacks its closing brace")
	}
	return closed
}

func (j *iscJournal) lease4(head iscStatement) {
	switch b, closed := j.binding(head); {
	case !j.finished(head.at, closed):
	case b.fault != "":
		j.r.warn(b.faultAt, b.fault)
	default:
		b.setClientID(b.clientID)
		j.leases.put(b.Addr, b.Lease, b.live())
	}
}

func (j *iscJournal) association(head iscStatement) {
	temporary := head.word(0) == "ia-ta"
	key, ok := head.words[1].bytes()
	var bindings []iscBinding
	closed := j.block(true, func(st iscStatement) {
		if !st.is(iscOpen, "iaaddr", 2) {
			j.skip(st)
		} else if b, closed := j.binding(st); closed {
			bindings = append(bindings, b)
		}
	})
	if !j.finished(head.at, closed) {
		return
	}
	if !ok || len(key) <= iaidLen {
		j.r.warn(head.at, "the key is not an IAID and a DUID")
		return
	}
	duid := formatHex(key[iaidLen:])
	for _, b := range bindings {
		if b.fault != "" {
			j.r.warn(b.faultAt, b.fault)
			continue
		}
		j.leases.put(b.Addr, Lease{DUID: duid, Addr: b.Addr, Expiry: b.Expiry, Temporary: temporary}, b.live())
	}
}

func (j *iscJournal) omapiHost(head iscStatement) {
	h := newISCHost(head, nil)
	closed := j.block(true, func(st iscStatement) {
		if !h.scope.read(j.r, st) {
			h.read(j.r, st)
			j.skip(st)
		}
	})
	if j.finished(head.at, closed) {
		res, ok := h.reservation(j.r)
		j.hosts.put(strings.ToLower(h.label), res, ok)
	}
}
