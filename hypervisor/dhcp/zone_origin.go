package dhcp

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"github.com/samber/lo"
)

// BIND takes the name of a zone from named.conf, so most zone files do not state it.
// This file works it out. A wrong name would give hosts names that are not theirs, so
// where the signs disagree, the zone is refused.

// unknownOrigin completes relative names until the name of their zone is known.
const unknownOrigin = "unknown-origin.invalid."

const originFix = `put "$ORIGIN ZONE." at its top, with the name that named.conf gives it`

func isRelative(name string) bool { return strings.HasSuffix(name, unknownOrigin) }

func withOrigin(name, origin string) string {
	if labels, relative := strings.CutSuffix(name, unknownOrigin); relative {
		return labels + origin
	}
	return name
}

// namesAHost is false for a wildcard, and for a record of the zone itself ("@").
func (rec zoneRecord) namesAHost() bool {
	return rec.owner != unknownOrigin && !strings.HasPrefix(rec.owner, "*.")
}

// forwardOrigin returns the name that completes the relative names of z. That is
// unknownOrigin if nothing shows it and no host's name needs it.
func (r *reader) forwardOrigin(z *zone) (string, error) {
	if !isRelative(z.name) {
		return z.name, nil
	}
	hasRelative := slices.ContainsFunc(z.records, func(rec zoneRecord) bool { return isRelative(rec.owner) })
	if hasRelative && z.name != unknownOrigin {
		return "", fmt.Errorf("%s: the zone's name in $ORIGIN or in the SOA record lacks its final dot", z.path)
	}
	needed := slices.ContainsFunc(z.records, func(rec zoneRecord) bool {
		return isRelative(rec.owner) && rec.namesAHost()
	})
	if !needed {
		return unknownOrigin, nil
	}
	given := lo.UniqMap(r.dnsDomains, func(domain string, _ int) string { return dns.CanonicalName(domain) })
	fromName := originInFileName(z.path)
	if !validName(fromName) || isReverseName(fromName) {
		fromName = ""
	}

	origins := z.originsOfServers()
	if z.mentions(fromName) {
		origins = lo.Uniq(append(origins, fromName))
	}
	if len(origins) == 0 {
		origins = given
	}
	// Of several, --dns-domain picks, and then the file's name.
	if agreed := lo.Intersect(origins, given); len(agreed) > 0 {
		origins = agreed
	}
	if slices.Contains(origins, fromName) && slices.Contains(given, fromName) {
		origins = []string{fromName}
	}
	switch {
	case len(origins) == 1:
		return origins[0], nil
	case len(origins) > 1:
		slices.Sort(origins)
		return "", fmt.Errorf("%s has relative names, and its zone could be %s: %s, or give only that one as --dns-domain",
			z.path, strings.Join(origins[:2], " or "), originFix)
	case dns.CountLabel(fromName) >= 2:
		r.warn(position{z.path, 1}, fmt.Sprintf("only the file's name shows that the zone is %q; if it is not, %s",
			fromName, originFix))
		return fromName, nil
	}
	return "", fmt.Errorf("%s has relative names, but nothing shows the name of its zone: "+
		"%s, or give that as --dns-domain",
		z.path, originFix)
}

// originsOfServers returns the origins under which a name server of the zone has its address
// in the zone. The server dns.lab.test. and an address record for "dns" give lab.test.
func (z *zone) originsOfServers() (origins []string) {
	relative := map[string]bool{}
	for _, rec := range z.records {
		if labels, ok := strings.CutSuffix(rec.owner, unknownOrigin); ok && !rec.isPTR() {
			relative[strings.ToLower(labels)] = true
		}
	}
	for _, server := range z.servers {
		server = strings.ToLower(server)
		if isRelative(server) || !validName(server) {
			continue
		}
		for _, start := range dns.Split(server)[1:] {
			if relative[server[:start]] {
				origins = append(origins, server[start:])
			}
		}
	}
	return lo.Uniq(origins)
}

// mentions reports whether the zone spells out a name that is related to origin: one
// under it, or one that shares its last two labels.
func (z *zone) mentions(origin string) bool {
	isRelated := func(name string) bool {
		return dns.CompareDomainName(origin, name) >= min(2, dns.CountLabel(origin))
	}
	ownsRelated := func(rec zoneRecord) bool { return isRelated(rec.owner) }
	return origin != "" && (slices.ContainsFunc(z.servers, isRelated) || slices.ContainsFunc(z.records, ownsRelated))
}

// zoneFileName matches the usual names of a zone's file, such as db.ZONE, ZONE.zone and ZONE.db.
var zoneFileName = regexp.MustCompile(
	`^(?:(?:db|named|zone|forward|fwd|reverse|rev)[._-])*(.+?)(?:[._-](?:db|zone|hosts|forward|fwd|reverse|rev|txt))*$`)

// originInFileName returns "" for a file's name that holds no DNS name.
func originInFileName(path string) string {
	parts := zoneFileName.FindStringSubmatch(strings.ToLower(filepath.Base(path)))
	if parts == nil || !allOf(parts[1], nameChars) {
		return ""
	}
	if _, ok := dns.IsDomainName(parts[1]); !ok {
		return ""
	}
	return dns.Fqdn(parts[1])
}
