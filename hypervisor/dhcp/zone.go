package dhcp

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

var (
	// zoneMark matches lines that no other format has, and zoneLine further ones of a zone.
	zoneMark = regexp.MustCompile(`(?i)^\$(ORIGIN|TTL|INCLUDE|GENERATE)\s|^([\w@*.-]+\s+){1,2}IN\s+(SOA|PTR)\s`)
	zoneLine = regexp.MustCompile(`(?i)^([\w@*.-]+\s+){1,3}(SOA\s|A\s+\d+\.\d|AAAA\s+\w*:|PTR\s+\S+\.(\s|$))`)
	soaLine  = regexp.MustCompile(`(?i)^([\w@.-]+\s+){0,3}SOA\s`)

	ttlOrClass  = anyOf(`(?i:IN|(\d+[smhdw]?)+)`)
	numericType = anyOf(`(?i:TYPE\d+)`)
	// generateRange matches "FIRST-LAST" and "FIRST-LAST/STEP".
	generateRange = regexp.MustCompile(`^(\d{1,9})-(\d{1,9})(?:/([1-9]\d{0,8}))?$`)
	// ISC dhcpd marks the names that it adds with a DHCID record, or with such a TXT.
	dhcpdMark = regexp.MustCompile(`^[[:xdigit:]]{34}$`)
)

func (s source) hasLine(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(s.firstLines(sampleSize), pattern.MatchString)
}

// zone is what a zone file and its includes say. Its names end in a dot. Those that
// are relative to a zone name which the file does not state end in unknownOrigin.
type zone struct {
	path    string
	records []zoneRecord
	// name is the owner of the SOA record.
	name string
	// servers are the zone's own name servers.
	servers []string
	// fromDHCP has the owners that a DHCP server added.
	fromDHCP map[string]bool
}

// zoneRecord is an A or AAAA record, which has addr, or a PTR record, which has target.
type zoneRecord struct {
	at     position
	owner  string
	addr   netip.Addr
	target string
}

func (rec zoneRecord) isPTR() bool { return rec.target != "" }

// zoneFile reads the A, AAAA and PTR records of a zone file. Like BIND, it refuses
// one with a mistake, since that may change what each later name means.
func (r *reader) zoneFile(src source) {
	if !r.firstTime(src.id, zoneFile) {
		return
	}
	z := &zone{path: src.path, name: unknownOrigin, fromDHCP: map[string]bool{}}
	zoneParser{r: r, zone: z, origin: unknownOrigin, owner: unknownOrigin}.parse(src)
	if r.err != nil {
		return
	}
	r.dropDynamicPTRs(z)
	if z.name == unknownOrigin && z.isReverse() {
		// A forward zone that is read later may show which network this one is for.
		r.reverseZones = append(r.reverseZones, z.takeReversePart())
	}
	origin, err := r.forwardOrigin(z)
	r.fail(err)
	r.addZone(z, origin)
}

// dropDynamicPTRs leaves out the PTR records that may hold names which guests chose.
func (r *reader) dropDynamicPTRs(z *zone) {
	// dhcpd does not mark its PTR records, so only BIND's journal shows that some may be a guest's.
	r.dependOn(z.path + ".jnl")
	_, err := r.fsys.Stat(z.path + ".jnl")
	if err == nil {
		r.warn(position{z.path, 1}, "the zone takes updates, so its PTR records and its journal are left out")
		z.records = slices.DeleteFunc(z.records, zoneRecord.isPTR)
	}
}

// addZone adds the names of a zone. With unknownOrigin for origin, it leaves out the relative ones.
func (r *reader) addZone(z *zone, origin string) {
	fromDHCP := map[string]bool{}
	for owner := range z.fromDHCP {
		fromDHCP[strings.ToLower(withOrigin(owner, origin))] = true
	}
	for _, rec := range z.records {
		owner := withOrigin(rec.owner, origin)
		name, addr := owner, rec.addr
		if rec.isPTR() {
			name, addr = withOrigin(rec.target, origin), parseReverseName(owner)
		}
		switch {
		case fromDHCP[strings.ToLower(owner)], !addr.IsValid():
		case rec.isPTR() && (isRelative(name) || isReverseName(name)):
			r.warn(rec.at, "a PTR record whose name lacks its final dot is left out")
		case isRelative(name), strings.HasPrefix(name, "*."):
			// The zone's own record and a wildcard name no host.
		case !validName(name):
			r.warn(rec.at, "a name that is not a valid host name is left out")
		default:
			r.addCountedName(strings.TrimSuffix(name, "."), addr)
		}
	}
}

// zoneParser holds what one statement of a file leaves for the next. An included file gets a copy.
type zoneParser struct {
	r             *reader
	zone          *zone
	origin, owner string
}

func (p zoneParser) parse(src source) {
	for st := range p.r.zoneStatements(src) {
		if why := p.statement(st); why != "" {
			// The text is not quoted, since an included file may hold a key.
			p.r.fail(fmt.Errorf("%s: %s", st.at, why))
		}
	}
}

// statement returns what is wrong with st, or "".
func (p *zoneParser) statement(st zoneStatement) string {
	first, rest := st.fields[0], st.fields[1:]
	switch keyword := strings.ToUpper(first); {
	case keyword == "$TTL":
	case keyword == "$ORIGIN" && len(rest) == 1:
		p.origin = p.absolute(rest[0])
	case keyword == "$INCLUDE" && (len(rest) == 1 || len(rest) == 2):
		p.include(st.at, rest)
	case keyword == "$GENERATE" && len(rest) >= 4:
		return p.generate(st.at, rest[0], rest[1], rest[2:])
	case strings.HasPrefix(keyword, "$"):
		return "want $ORIGIN NAME, $TTL TIME, $INCLUDE FILE [NAME] or $GENERATE RANGE NAME TYPE VALUE"
	case st.indented:
		return p.record(st.at, st.fields)
	default:
		p.owner = p.absolute(first)
		return p.record(st.at, rest)
	}
	return ""
}

func (p *zoneParser) absolute(name string) string {
	switch {
	case name == "@":
		return p.origin
	case dns.IsFqdn(name):
		return name
	}
	return name + "." + strings.TrimPrefix(p.origin, ".")
}

func (p *zoneParser) include(at position, args []string) {
	inner := *p
	if len(args) == 2 {
		inner.origin = p.absolute(args[1])
	}
	p.r.include(at, includePath(at, args[0]), func(src source) {
		// In a directory, the file is then not read again as a zone of its own.
		p.r.firstTime(src.id, zoneFile)
		p.r.countRepeat(src.id, len(src.text))
		inner.parse(src)
	})
}

const wantRecord = "want a record such as NAME IN A ADDRESS, with NAME at the start of the line, " +
	`or a comment that starts with ";"`

// cutType takes the fields after a record's owner, and returns its type and its data.
func cutType(fields []string) (recordType string, data []string, ok bool) {
	at := slices.IndexFunc(fields, func(field string) bool { return !ttlOrClass.MatchString(field) })
	if at < 0 {
		return "", nil, false
	}
	recordType, data = strings.ToUpper(fields[at]), fields[at+1:]
	_, known := dns.StringToType[recordType]
	return recordType, data, len(data) > 0 && (known || numericType.MatchString(recordType))
}

func (p *zoneParser) record(at position, fields []string) string {
	recordType, data, ok := cutType(fields)
	if !ok {
		return wantRecord
	}
	z := p.zone
	switch recordType {
	case "A", "AAAA", "PTR":
		if !p.add(at, p.owner+" "+recordType+" "+strings.Join(data, " ")) {
			return "the name or the value of the " + recordType + " record is not valid"
		}
	case "SOA":
		z.name = p.owner
		if p.origin == unknownOrigin {
			p.origin = z.name
		}
		p.addServer(data[0])
	case "NS":
		if strings.EqualFold(p.owner, z.name) {
			p.addServer(data[0])
		}
	case "DHCID", "TXT":
		if recordType == "DHCID" || dhcpdMark.MatchString(data[0]) {
			p.r.count(1)
			z.fromDHCP[p.owner] = true
		}
	}
	return ""
}

func (p *zoneParser) addServer(name string) {
	p.r.count(1)
	p.zone.servers = append(p.zone.servers, p.absolute(name))
}

// generate expands only the types that are read, and only if the result is within the limit.
func (p *zoneParser) generate(at position, span, owner string, fields []string) string {
	const why = "want $GENERATE FIRST-LAST NAME TYPE VALUE, for at most 65536 valid records"
	recordType, data, ok := cutType(fields)
	numbers := generateRange.FindStringSubmatch(span)
	if !ok || numbers == nil {
		return why
	}
	if recordType != "A" && recordType != "AAAA" && recordType != "PTR" {
		return ""
	}
	first, _ := strconv.Atoi(numbers[1])
	last, _ := strconv.Atoi(numbers[2])
	step, _ := strconv.Atoi(numbers[3])
	p.r.check(p.r.records+1+(last-first)/max(step, 1), maxRecords, "records")
	if p.r.err == nil && !p.add(at, strings.Join(append([]string{"$GENERATE", span, owner, recordType}, data...), " ")) {
		return why
	}
	return ""
}

// add parses one line that gives A, AAAA or PTR records, and reports whether it is valid.
func (p *zoneParser) add(at position, line string) bool {
	// No valid line is near that long, and each byte of a $GENERATE is repeated for each record.
	const maxLen = 1024
	if len(line) > maxLen {
		return false
	}
	parser := dns.NewZoneParser(strings.NewReader(line+"\n"), p.origin, "")
	parser.SetDefaultTTL(0)
	for parsed, ok := parser.Next(); ok && p.r.err == nil; parsed, ok = parser.Next() {
		rec := zoneRecord{at: at, owner: parsed.Header().Name}
		switch parsed := parsed.(type) {
		case *dns.A:
			rec.addr, _ = parseAddr(parsed.A.String())
		case *dns.AAAA:
			rec.addr, _ = parseAddr(parsed.AAAA.String())
		case *dns.PTR:
			rec.target = parsed.Ptr
		}
		if !rec.addr.IsValid() && !rec.isPTR() {
			return false
		}
		p.r.count(1)
		p.zone.records = append(p.zone.records, rec)
	}
	return parser.Err() == nil
}
