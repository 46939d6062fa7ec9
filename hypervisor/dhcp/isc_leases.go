package dhcp

import (
	"strings"
	"time"
)

type iscJournal struct {
	*iscParser
	leases leaseJournal
	hosts  journal[string, hostEntry]
}

func (r *reader) iscJournal(src source) {
	j := iscJournal{iscParser: r.newISCParser(src, 0)}
	j.file(func(st iscStatement) {
		switch {
		case st.is(iscOpen, "lease", 2):
			if b, closed := j.binding(st); j.finished(st.at, closed) {
				j.put(b)
			}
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
	r.file.Leases = j.leases.live()
	for _, entry := range j.hosts.live() {
		r.file.Reservations = append(r.file.Reservations, entry.reservations("")...)
	}
}

// iscBinding is the content of a lease or iaaddr block.
type iscBinding struct {
	leaseFields
	clientID []byte
	hasEnds  bool
	// state is empty if the record says nothing of one, as OpenBSD's do.
	state string
	// at is the line of the problem, if there is one.
	at position
}

func (j *iscJournal) binding(head iscStatement) (b iscBinding, closed bool) {
	b.at = head.at
	b.setAddr("address", head.words[1].text)
	closed = j.block(true, func(st iscStatement) {
		if b.problem == "" {
			b.at = st.at
			b.read(st)
		}
		j.skip(st)
	})
	return b, closed
}

func (b *iscBinding) read(st iscStatement) {
	ok := true
	switch keyword, n := st.word(0), len(st.words); {
	case st.ending == iscBroken:
		b.problem = iscBrokenWhy
	case st.ending == iscOpen:
	case keyword == "binding":
		b.state = st.word(2)
		ok = n == 3
	case keyword == "abandoned", st.word(1) == "binding" && b.state == "":
		b.state = keyword
	case keyword == "ends":
		b.Expiry, ok = parseISCDate(st)
		b.hasEnds = true
	case keyword == "hardware" && st.word(1) == "ethernet":
		b.setHardware("hardware", st.word(2))
		ok = n <= 3
	case (keyword == "uid" || keyword == "client-hostname") && n != 2:
		ok = false
	case keyword == "uid":
		b.clientID, ok = st.words[1].bytes()
	case keyword == "client-hostname":
		b.Name = st.words[1].value()
	}
	if !ok {
		b.problem = "bad " + st.word(0) + " statement"
	}
}

func (j *iscJournal) put(b iscBinding) {
	if b.problem != "" {
		j.r.warn(b.at, b.problem)
		return
	}
	b.setID(b.clientID)
	// dhcpd takes a lease without an ends statement for long past.
	j.leases.put(j.r, b.Addr, b.Lease, b.hasEnds && (b.state == "active" || b.state == ""))
}

func parseISCDate(st iscStatement) (time.Time, bool) {
	switch n := len(st.words); {
	case n == 2 && st.word(1) == "never":
		return time.Time{}, true
	case n == 3 && st.word(1) == "epoch":
		return parseUnixTime(st.word(2))
	case n == 4, n == 5 && st.word(4) == "utc":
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

func (j *iscJournal) association(head iscStatement) {
	temporary := head.word(0) == "ia-ta"
	key, ok := head.words[1].bytes()
	var bindings []iscBinding
	closed := j.block(true, func(st iscStatement) {
		if !st.is(iscOpen, "iaaddr", 2) {
			j.skip(st)
		} else if b, closed := j.binding(st); closed {
			bindings = append(bindings, b)
			j.r.check(len(bindings), maxRecords, "addresses in one record")
		}
	})
	if !j.finished(head.at, closed) {
		return
	}
	if !ok || len(key) <= iaidLen {
		j.r.warn(head.at, "the key is not an IAID and a DUID")
		return
	}
	for _, b := range bindings {
		b.clientID = key[iaidLen:]
		b.Temporary = temporary
		j.put(b)
	}
}

func (j *iscJournal) omapiHost(head iscStatement) {
	h := newISCHost(head, &iscScope{})
	closed := j.block(true, func(st iscStatement) {
		h.read(j.r, st)
		j.skip(st)
	})
	if j.finished(head.at, closed) {
		entry, ok := h.entry(j.r)
		j.r.count(max(0, len(entry.addrs)+len(entry.addrNames)-1))
		j.hosts.put(j.r, strings.ToLower(h.Label), entry, ok)
	}
}
