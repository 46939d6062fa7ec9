package dhcp

import (
	"fmt"
	"slices"
	"strings"
)

const maxWarnings = 20

// ReadLeases reads a lease file of dnsmasq, libvirt, ISC dhcpd or Kea, which it
// tells apart by content. Hosts that were added to ISC dhcpd through OMAPI live
// in its lease file and come out as Reservations. With an error, only Paths is set.
func ReadLeases(path string) (File, error) {
	return readLeases(hostFS{}, path)
}

// ReadReservations reads a configuration of dnsmasq, ISC dhcpd or Kea with all
// that it includes, a dhcp-hostsfile, an ethers or hosts file, or a directory of
// such files. It refuses lease files, whose names the guests choose. With an
// error, only Paths is set.
func ReadReservations(path string) (File, error) {
	return readReservations(hostFS{}, path)
}

func readLeases(fsys fileSystem, path string) (File, error) {
	for attempt := 1; ; attempt++ {
		r := newReader(fsys)
		before := keaFileSet(fsys, path)
		rotates := r.leaseFile(path)
		if !rotates || before == keaFileSet(fsys, path) {
			return r.result()
		}
		if attempt == maxKeaReads {
			r.tear(position{path, 1}, "Kea's files were rotated during each of several reads")
			return r.result()
		}
	}
}

func readReservations(fsys fileSystem, path string) (File, error) {
	r := newReader(fsys)
	if r.isDir(path) {
		r.reservationDir(path)
	} else if src, ok := r.load(path); ok {
		f := recognise(src.text)
		r.file.Format = string(f)
		r.reservationFile(src, f)
	}
	r.completeSuffixes()
	return r.result()
}

// reader gathers one File. The first error stops it: parsers check err in their
// loops instead of handing it up through every level.
type reader struct {
	fsys fileSystem
	file File
	err  error

	paths    map[string]bool
	domains  map[string]bool
	includes includes
	dnsmasq  dnsmasqState

	unshown      int
	firstUnshown position
}

func newReader(fsys fileSystem) *reader {
	return &reader{
		fsys:     fsys,
		paths:    map[string]bool{},
		domains:  map[string]bool{},
		includes: includes{loaded: map[string]string{}, parsed: map[parsedFile]bool{}, listed: map[string]bool{}},
	}
}

// leaseFile reports whether the result depends on Kea's rotated files.
func (r *reader) leaseFile(path string) (rotates bool) {
	src, ok := r.load(path)
	if !ok {
		return r.keaWithoutPlainFile(path)
	}
	f := recognise(src.text)
	if f == unknownFormat {
		f = recogniseCutLeases(src.text)
	}
	r.file.Format = string(f)
	switch f {
	case noContent, keaLeases:
		r.keaJournal(src, f == keaLeases)
		return true
	case dnsmasqLeases:
		r.dnsmasqLeases(src)
	case libvirtStatus:
		r.libvirtStatus(src)
	case iscLeases:
		r.iscJournal(src)
	case unknownFormat:
		r.fail(unknownFormatError(src, leaseFormats))
	default:
		r.fail(fmt.Errorf("%s holds no leases: its format is %q, so give it with --reservations", path, f))
	}
	return false
}

func (r *reader) reservationFile(src source, f format) {
	switch f {
	case noContent:
	case dnsmasqConfig, dnsmasqHostsfile, ethersFile, hostsFile:
		r.lineFile(src, f)
	case iscConfig:
		r.iscConfig(src)
	case keaConfig:
		r.keaConfig(src)
	case unknownFormat:
		r.fail(unknownFormatError(src, reservationFormats))
	default:
		r.fail(leaseFileError(src.path, f))
	}
}

func (r *reader) reservationDir(dir string) {
	var formats []string
	var stray error
	for _, path := range r.list(dir, nil) {
		src, ok := r.load(path)
		if !ok {
			return
		}
		f := recognise(src.text)
		if f == unknownFormat {
			r.warn(position{path, 1}, "the file is in no known format")
			stray = unknownFormatError(src, reservationFormats)
			continue
		}
		if f != noContent && !slices.Contains(formats, string(f)) {
			formats = append(formats, string(f))
		}
		r.reservationFile(src, f)
	}
	if len(formats) == 0 && stray != nil {
		r.fail(stray)
	}
	r.file.Format = strings.Join(formats, ", ")
}

func (r *reader) result() (File, error) {
	if r.err != nil {
		return File{Paths: r.file.Paths}, r.err
	}
	if r.unshown > 0 {
		r.file.Warnings = append(r.file.Warnings, fmt.Sprintf("%s: and %d more from here on", r.firstUnshown, r.unshown))
	}
	if len(r.domains) == 1 {
		for domain := range r.domains {
			r.file.DNSDomain = domain
		}
	}
	return r.file, nil
}

type position struct {
	path string
	line int
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.path, p.line) }

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// warn reports something skipped. why must not repeat a configuration's text:
// a line that cannot be parsed may be part of a key or a password.
func (r *reader) warn(at position, why string) {
	if len(r.file.Warnings) < maxWarnings {
		r.file.Warnings = append(r.file.Warnings, at.String()+": "+why)
		return
	}
	if r.unshown == 0 {
		r.firstUnshown = at
	}
	r.unshown++
}

func (r *reader) tear(at position, why string) {
	r.file.Torn = true
	r.warn(at, why)
}

func (r *reader) addDomain(domain string) {
	if validName(domain) {
		r.domains[strings.ToLower(strings.TrimSuffix(domain, "."))] = true
	}
}
