package dhcp

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const maxWarnings = 20

// ReadLeases reads a lease file of dnsmasq, libvirt, Kea, odhcpd, or ISC's or
// OpenBSD's dhcpd, which it tells apart by content. Hosts that were added to ISC
// dhcpd through OMAPI live in its lease file and come out as Reservations. With
// an error, only Paths is set.
func ReadLeases(path string) (File, error) {
	return readLeases(hostFS{}, path)
}

// ReadReservations reads a configuration of dnsmasq, ISC dhcpd or Kea with all
// that it includes, a dhcp-hostsfile, an ethers, hosts or zone file, or a
// directory of such files. It refuses lease files, whose names the guests choose.
// dnsDomains may name a zone whose file does not. With an error, only Paths is set.
func ReadReservations(path string, dnsDomains ...string) (File, error) {
	r := newReader(hostFS{}, path)
	r.dnsDomains = dnsDomains
	return r.readReservations()
}

// ParseDnsmasq reads options of dnsmasq that are in no file, one on each line. It opens
// none of the files that they name, and warns of each. place stands for the path.
func ParseDnsmasq(place, options string) (File, error) {
	r := newReader(nil, place)
	r.lineParser(dnsmasqConfig)(source{path: place, text: options})
	return r.reservations()
}

func readLeases(fsys fileSystem, path string) (File, error) {
	for attempt := 1; ; attempt++ {
		r := newReader(fsys, path)
		before := keaFileSet(fsys, path)
		rotates := r.leaseFile(path)
		if !rotates || before == keaFileSet(fsys, path) {
			return r.result()
		}
		if attempt == maxKeaReads {
			r.truncated(position{path, 1}, "Kea's files were rotated during each of several reads")
			return r.result()
		}
	}
}

func (r *reader) readReservations() (File, error) {
	r.typed = true
	if r.isDir(r.top) {
		r.reservationDir(r.top)
	} else {
		src, err := r.load(r.top)
		r.fail(err)
		r.reservationFile(src, recognise(src))
	}
	return r.reservations()
}

// reservations completes what had to wait for the last line of the last file.
func (r *reader) reservations() (File, error) {
	r.addReverseZones()
	r.completeSuffixes()
	r.applyDomains()
	return r.result()
}

// reader builds one File. The first error stops it: parsers check err in their
// loops instead of handing it up through every level.
type reader struct {
	// fsys is nil if no file may be opened.
	fsys fileSystem
	// top is the path that was given.
	top string
	// typed is set for files that people write, and not servers.
	typed bool
	// dnsDomains are the values of --dns-domain.
	dnsDomains []string
	file       File
	err        error

	// formats are those of the files that were given, rather than included.
	formats []format
	entries []hostEntry
	domains domains
	dnsmasq dnsmasqState
	// reverseZones are those that do not state their names.
	reverseZones []*zone

	paths map[string]bool
	// These know a file by its id. open has those being parsed, outermost first.
	texts    map[string]string
	open     []string
	parsed   map[parsedFile]bool
	included map[string]bool
	// size is how many bytes have been read, and repeated how many were included more than once.
	size, repeated int
	records        int

	// These are about the warnings past maxWarnings.
	unshown      int
	firstUnshown position
}

func newReader(fsys fileSystem, top string) *reader {
	return &reader{
		fsys:     fsys,
		top:      top,
		paths:    map[string]bool{},
		texts:    map[string]string{},
		parsed:   map[parsedFile]bool{},
		included: map[string]bool{},
	}
}

// leaseFile reports whether the result depends on Kea's rotated files.
func (r *reader) leaseFile(path string) (rotates bool) {
	src, err := r.load(path)
	if errors.Is(err, fs.ErrNotExist) {
		// In the middle of a cleanup, Kea has moved the file and not yet made it again.
		r.keaJournal(src, false)
		if len(r.formats) == 0 {
			r.fail(err)
		}
		return true
	}
	r.fail(err)
	f := recognise(src)
	if f == unknownFormat {
		f = recogniseCutLeases(src)
	}
	r.found(f)
	switch f {
	case noContent, keaLeases:
		r.keaJournal(src, f == keaLeases)
		return true
	case dnsmasqLeases:
		r.dnsmasqLeases(src)
	case libvirtStatus:
		r.libvirtStatus(src)
	case odhcpdLeases:
		r.odhcpdLeases(src)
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
	r.found(f)
	switch f {
	case noContent:
	case dnsmasqConfig, dnsmasqHostsfile, ethersFile, hostsFile:
		r.within(src, r.lineParser(f))
	case iscConfig:
		r.within(src, r.iscConfig)
	case keaConfig:
		r.within(src, r.keaConfig)
	case zoneFile:
		r.within(src, r.zoneFile)
	case unknownFormat:
		r.fail(unknownFormatError(src, reservationFormats))
	default:
		r.fail(leaseFileError(src.path, f))
	}
}

func (r *reader) found(f format) {
	if f != noContent && !slices.Contains(r.formats, f) {
		r.formats = append(r.formats, f)
	}
}

func (r *reader) result() (File, error) {
	if r.err != nil {
		return File{Paths: r.file.Paths}, r.err
	}
	if r.unshown > 0 {
		more := fmt.Sprintf("%s: and %d more from here on", r.firstUnshown, r.unshown)
		r.file.Warnings = append(r.file.Warnings, more)
	}
	r.file.Name, r.file.Active = r.top, true
	r.file.Format = strings.Join(r.formats, ", ")
	return r.file, nil
}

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

// truncated marks the file as cut off, and says where.
func (r *reader) truncated(at position, why string) {
	r.file.Truncated = true
	r.warn(at, why)
}

func (r *reader) addName(name string, addr netip.Addr) {
	before := len(r.file.DNS)
	r.addCountedName(name, addr)
	r.count(len(r.file.DNS) - before)
}

// addCountedName is for a record that has been counted against the limit already.
func (r *reader) addCountedName(name string, addr netip.Addr) {
	// Lists of blocked names give them all the unspecified address.
	if addr.IsValid() && !addr.IsUnspecified() {
		r.file.DNS = append(r.file.DNS, inventory.DNSEntry{Name: strings.Clone(name), Addr: addr})
	}
}

// addNames skips only those of the names that are no host's, such as wildcards.
func (r *reader) addNames(names []string, addrs ...netip.Addr) (err error) {
	for _, name := range names {
		if !validName(name) {
			err = errors.New("a name that is not a valid host name is left out")
			continue
		}
		for _, addr := range addrs {
			r.addName(name, addr)
		}
	}
	return err
}
