package dhcp

import (
	"fmt"
	"slices"
	"strings"
)

type format = string

const (
	noContent     format = ""
	unknownFormat format = "unknown"

	dnsmasqLeases format = "dnsmasq leases"
	libvirtStatus format = "libvirt status"
	iscLeases     format = "ISC dhcpd leases"
	keaLeases     format = "Kea leases"
	odhcpdLeases  format = "odhcpd leases"

	dnsmasqConfig    format = "dnsmasq configuration"
	dnsmasqHostsfile format = "dnsmasq hostsfile"
	iscConfig        format = "ISC dhcpd configuration"
	keaConfig        format = "Kea configuration"
	ethersFile       format = "ethers file"
	hostsFile        format = "hosts file"
	zoneFile         format = "zone file"
)

var (
	leaseFormats       = []format{dnsmasqLeases, libvirtStatus, iscLeases, keaLeases, odhcpdLeases}
	reservationFormats = []format{
		dnsmasqConfig, dnsmasqHostsfile, iscConfig, keaConfig, ethersFile, hostsFile, zoneFile,
	}
)

const (
	// sampleSize is how many lines or statements decide a file's format.
	sampleSize = 200
	// maxLineLen is far beyond the 1,024 bytes that dnsmasq reads of a line.
	maxLineLen = 64 << 10
)

// recognise tries the formats with the surest signs first, so that a guest's
// text inside a lease file cannot make it pass for another format.
func recognise(src source) format {
	switch {
	case isOdhcpdLeases(src) && (onlyComments(src) || recogniseLines(src) == hostsFile):
		return odhcpdLeases
	case onlyComments(src):
		return noContent
	case isKeaLeases(src):
		return keaLeases
	case isLibvirtStatus(src):
		return libvirtStatus
	case isKeaConfig(src):
		return keaConfig
	}
	byLines := recogniseLines(src)
	if byLines == dnsmasqLeases {
		return byLines
	}
	if f := recogniseISC(src); f != "" {
		return f
	}
	// A line such as "11.2.0.192 IN PTR kiwi." would pass for one of a hosts file.
	if src.hasLine(zoneMark) || byLines == unknownFormat && src.hasLine(zoneLine) {
		return zoneFile
	}
	return byLines
}

func onlyComments(src source) bool {
	c := src.start()
	token, _ := c.nextJSON()
	return token == "" && !c.cut
}

// convincing reports whether enough lines of a sample fit a format. One bad line
// beside a good one does not rule the format out.
func convincing(good, bad int) bool { return good > 0 && bad <= good }

// lineChecks say whether a line is a good entry of a format. One that only
// resembles an entry counts neither way.
var lineChecks = []struct {
	format format
	check  func(line string) (good, resembles bool)
}{
	{dnsmasqLeases, checkDnsmasqLease},
	{dnsmasqConfig, checkDnsmasqOption},
	{dnsmasqHostsfile, checkDnsmasqHost},
	{ethersFile, checkEthersLine},
	{hostsFile, checkHostsLine},
}

func recogniseLines(src source) format {
	sample := src.firstLines(sampleSize)
	best, most := unknownFormat, 0
	for _, candidate := range lineChecks {
		good, bad := 0, 0
		for _, line := range sample {
			if isGood, resembles := candidate.check(line); isGood {
				good++
			} else if !resembles {
				bad++
			}
		}
		if convincing(good, bad) && good > most {
			best, most = candidate.format, good
		}
	}
	return best
}

func (s source) firstLines(n int) (lines []string) {
	for _, line := range s.lines() {
		if len(lines) == n {
			break
		}
		lines = append(lines, line[:min(len(line), maxLineLen)])
	}
	return lines
}

// recogniseCutLeases knows lease files that end within their first line.
func recogniseCutLeases(src source) format {
	whole, rest := src.wholeLines()
	if !onlyComments(whole) {
		return unknownFormat
	}
	begins := func(starts ...string) bool {
		return slices.ContainsFunc(starts, func(s string) bool {
			return strings.HasPrefix(s, rest) || strings.HasPrefix(rest, s)
		})
	}
	first, others, _ := strings.Cut(rest, " ")
	second, _, _ := strings.Cut(others, " ")
	switch {
	case begins("duid 0"), allOf(first, decimalDigits) && (second == "" || allOf(second, hexDigits+":-T")):
		return dnsmasqLeases
	case begins("authoring-byte-order ", `server-duid "`, `ia-na "`),
		begins("lease ") && (second == "" || allOf(second, decimalDigits+".")):
		return iscLeases
	case begins("address,hwaddr,client_id,", "address,duid,valid_lifetime,"):
		return keaLeases
	}
	return unknownFormat
}

func unknownFormatError(src source, known []format) error {
	return fmt.Errorf("%s is in no known format; known are: %s", src.path, strings.Join(known, ", "))
}

func leaseFileError(path string, f format) error {
	return fmt.Errorf("%s holds no reservations: its format is %q, so give it with --leases", path, f)
}

// refuseLeases guards includes, whose format the including line decides.
func (r *reader) refuseLeases(src source) {
	if f := recognise(src); slices.Contains(leaseFormats, f) {
		r.fail(leaseFileError(src.path, f))
	}
}
