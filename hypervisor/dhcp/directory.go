package dhcp

import (
	"cmp"
	"fmt"
	"regexp"
)

// reservationDir reads each file of a directory. One that cannot be read is left out and
// makes the result partial. Only a directory that gives nothing at all is an error.
func (r *reader) reservationDir(dir string) {
	paths, err := r.list(dir)
	r.fail(err)
	// Another file may include one of these, which then needs no format of its own.
	var unknown []source
	// A zone with no SOA record may be a part of another, whose $INCLUDE gives its origin.
	var zoneParts []source
	for _, path := range paths {
		if r.err != nil {
			return
		}
		src, err := r.load(path)
		switch f := recognise(src); {
		case err != nil:
			r.leaveOut(path, err)
		case f == unknownFormat:
			unknown = append(unknown, src)
		case f == zoneFile && !src.hasLine(soaLine):
			zoneParts = append(zoneParts, src)
		default:
			r.dirMember(src, f)
		}
	}
	for _, src := range zoneParts {
		r.dirMember(src, zoneFile)
	}
	for _, src := range unknown {
		r.skipUnknown(src)
	}
	if len(r.formats) > 0 {
		return
	}
	r.fail(r.file.Partial)
	if len(unknown) > 0 {
		r.fail(unknownFormatError(unknown[0], reservationFormats))
	}
}

var macInText = regexp.MustCompile(`(?:^|[^\w:-])[[:xdigit:]]{2}(?:[:-][[:xdigit:]]{2}){5}(?:$|[^\w:-])`)

// skipUnknown is for a file in no known format. A README must not hold up the lab. But a
// file with a MAC may reserve a name, which no other guest may claim just because it is unread.
func (r *reader) skipUnknown(src source) {
	switch {
	case r.included[src.id]:
	case src.hasLine(macInText):
		r.leaveOut(src.path, fmt.Errorf("%s holds a MAC but is in no known format; "+
			"mend it, or move it out of the directory", src.path))
	default:
		r.warn(position{src.path, 1}, "the file is in no known format")
	}
}

// dirMember reads one file of a directory, and takes back all that it gave if it fails,
// with the files that it has included.
func (r *reader) dirMember(src source, f format) {
	if r.err != nil {
		return
	}
	// Parsers only append to these, so a copy of each slice is enough to go back to.
	formats, entries, names, domains, dnsmasq := r.formats, r.entries, r.file.DNS, r.domains, r.dnsmasq
	r.reservationFile(src, f)
	if r.err == nil || r.isPastSharedLimit() {
		return
	}
	err := r.err
	r.err = nil
	r.formats, r.entries, r.file.DNS, r.domains, r.dnsmasq = formats, entries, names, domains, dnsmasq
	r.leaveOut(src.path, err)
}

func (r *reader) leaveOut(path string, err error) {
	r.file.Partial = cmp.Or(r.file.Partial, err)
	r.warn(position{path, 1}, fmt.Sprintf("the file is left out: %v", err))
}
