package dhcp

import "net/netip"

// iscHosts gathers the hosts of dhcpd.conf and its includes.
type iscHosts struct {
	r     *reader
	hosts []*iscHost
}

// iscPlace is where in the configuration a statement stands.
type iscPlace struct {
	scope *iscScope
	// host is nil outside a host block.
	host *iscHost
}

func (r *reader) iscConfig(src source) {
	if !r.firstTime(src.id, iscConfig) {
		return
	}
	c := iscHosts{r: r}
	c.file(src, iscPlace{scope: &iscScope{}}, 0)
	for _, h := range c.hosts {
		if entry, ok := h.entry(r); ok {
			r.addEntry(entry, &h.scope.dns)
		}
	}
}

func (c *iscHosts) file(src source, in iscPlace, depth int) {
	p := c.r.newISCParser(src, depth)
	p.file(func(st iscStatement) { c.statement(p, in, st) })
	if p.cut {
		c.r.truncated(src.lastLine(), "the file ends before a block, statement or string is closed")
	}
}

func (c *iscHosts) statement(p *iscParser, in iscPlace, st iscStatement) {
	switch keyword := st.word(0); {
	case isISCLease(st):
		c.r.fail(leaseFileError(st.at.path, iscLeases))
	case st.is(iscSimple, "include", 2):
		path := includePath(st.at, st.words[1].value())
		c.r.include(st.at, path, func(src source) { c.included(src, in, p.depth) })
	case in.host != nil:
		in.host.read(c.r, st)
		p.skip(st)
	case st.is(iscOpen, "host", 2):
		c.host(p, in, st)
	case st.opens("group", "subnet", "subnet6", "shared-network", "pool", "pool6"):
		inner := iscPlace{scope: in.scope.child(st.opens("pool", "pool6"))}
		if st.opens("subnet", "subnet6") {
			c.r.addSubnet(st.at, iscSubnet(st), &inner.scope.dns)
		}
		p.block(false, func(st iscStatement) { c.statement(p, inner, st) })
	case st.is(iscSimple, "range", 3) && in.scope.narrow:
		first, _ := parseAddr(st.word(1))
		last, _ := parseAddr(st.word(2))
		c.r.addRange(st.at, first, last, &in.scope.dns)
	case st.ending == iscBroken:
		c.r.warn(st.at, iscBrokenWhy)
	case keyword == "host", keyword == "include":
		c.r.warn(st.at, "bad "+keyword+" statement")
		p.skip(st)
	case st.ending == iscOpen:
		c.otherBlock(p)
	default:
		in.scope.read(c.r, st)
	}
}

// iscSubnet reads "subnet6 PREFIX" or "subnet ADDRESS netmask MASK".
func iscSubnet(st iscStatement) netip.Prefix {
	if prefix, err := netip.ParsePrefix(st.word(1)); err == nil {
		return prefix
	}
	return withMask(st.word(1), st.word(3))
}

// otherBlock skips a class, a key, a condition or a mistyped block.
func (c *iscHosts) otherBlock(p *iscParser) {
	p.block(false, func(st iscStatement) {
		switch {
		case st.is(iscOpen, "host", 2), st.is(iscSimple, "hardware", 3):
			c.r.warn(st.at, "a host in a conditional or unknown block is left out")
			p.skip(st)
		case st.ending == iscOpen:
			c.otherBlock(p)
		}
	})
}

func (c *iscHosts) host(p *iscParser, in iscPlace, head iscStatement) {
	h := newISCHost(head, in.scope)
	inner := iscPlace{scope: h.scope, host: h}
	if p.block(true, func(st iscStatement) { c.statement(p, inner, st) }) {
		c.r.countEntry(h.hostEntry)
		c.hosts = append(c.hosts, h)
	} else if p.again {
		c.r.truncated(h.at, "the host lacks its closing brace")
	}
}

func (c *iscHosts) included(src source, in iscPlace, depth int) {
	if c.r.firstTime(src.id, iscConfig) {
		c.r.refuseLeases(src)
	}
	c.r.countRepeat(src.id, len(src.text))
	c.file(src, in, depth)
}
