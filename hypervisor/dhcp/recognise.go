package dhcp

import (
	"fmt"
	"slices"
	"strings"
)

type format string

const (
	noContent     format = ""
	unknownFormat format = "unknown"

	dnsmasqLeases format = "dnsmasq leases"
	libvirtStatus format = "libvirt status"
	iscLeases     format = "ISC dhcpd leases"
	keaLeases     format = "Kea leases"

	dnsmasqConfig    format = "dnsmasq configuration"
	dnsmasqHostsfile format = "dnsmasq hostsfile"
	iscConfig        format = "ISC dhcpd configuration"
	keaConfig        format = "Kea configuration"
	ethersFile       format = "ethers file"
	hostsFile        format = "hosts file"
)

var (
	leaseFormats       = []format{dnsmasqLeases, libvirtStatus, iscLeases, keaLeases}
	reservationFormats = []format{dnsmasqConfig, dnsmasqHostsfile, iscConfig, keaConfig, ethersFile, hostsFile}
)

const (
	// sampleSize is how many lines or statements decide a file's format.
	sampleSize = 200
	// maxLineLen is far beyond the 1,024 bytes that dnsmasq reads of a line.
	maxLineLen = 64 << 10
)

// recognise tries the formats with the firmest marks first, so that a guest's
// text inside a lease file cannot pass it off as something else.
func recognise(text string) format {
	switch {
	case onlyComments(text):
		return noContent
	case isKeaLeases(text):
		return keaLeases
	case isLibvirtStatus(text):
		return libvirtStatus
	case isKeaConfig(text):
		return keaConfig
	}
	byLines := recogniseLines(text)
	if byLines == dnsmasqLeases {
		return byLines
	}
	if f := recogniseISC(text); f != unknownFormat {
		return f
	}
	return byLines
}

func onlyComments(text string) bool {
	lex := newJSONLexer(source{text: text})
	return lex.next().kind == jsonEnd && !lex.cut
}

// convincing says whether enough of a sample speaks for a format. One bad line
// never speaks against it.
func convincing(good, bad int) bool { return good > 0 && bad <= good }

func recogniseLines(text string) format {
	// A line that resembles a format without being a good entry counts neither way.
	candidates := []struct {
		format    format
		judge     func(line string) (good, resembles bool)
		good, bad int
	}{
		{format: dnsmasqLeases, judge: judgeDnsmasqLease},
		{format: dnsmasqConfig, judge: judgeDnsmasqOption},
		{format: dnsmasqHostsfile, judge: judgeDnsmasqHost},
		{format: ethersFile, judge: judgeEthersLine},
		{format: hostsFile, judge: judgeHostsLine},
	}
	sampled := 0
	for _, line := range (source{text: text}).lines() {
		for i := range candidates {
			c := &candidates[i]
			switch good, resembles := c.judge(line[:min(len(line), maxLineLen)]); {
			case good:
				c.good++
			case !resembles:
				c.bad++
			}
		}
		if sampled++; sampled == sampleSize {
			break
		}
	}
	best, most := unknownFormat, 0
	for _, c := range candidates {
		if convincing(c.good, c.bad) && c.good > most {
			best, most = c.format, c.good
		}
	}
	return best
}

// recogniseCutLeases knows lease files that end within their first line.
func recogniseCutLeases(text string) format {
	whole, rest := source{text: text}.wholeLines()
	if !onlyComments(whole.text) {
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
	case begins("authoring-byte-order ", `server-duid "`, `ia-na "`), begins("lease ") && (second == "" || allOf(second, decimalDigits+".")):
		return iscLeases
	case begins("address,hwaddr,client_id,", "address,duid,valid_lifetime,"):
		return keaLeases
	}
	return unknownFormat
}

func unknownFormatError(src source, known []format) error {
	names := make([]string, len(known))
	for i, f := range known {
		names[i] = string(f)
	}
	hint := ""
	if strings.HasPrefix(src.text, "\xff\xfe") || strings.HasPrefix(src.text, "\xfe\xff") {
		hint = " (it is UTF-16: save it as UTF-8)"
	}
	return fmt.Errorf("%s is in no known format%s; known are: %s", src.path, hint, strings.Join(names, ", "))
}

func leaseFileError(path string, f format) error {
	return fmt.Errorf("%s holds no reservations: its format is %q, so give it with --leases", path, f)
}

// refuseLeases guards includes, whose format the including line decides.
func (r *reader) refuseLeases(src source) bool {
	if f := recognise(src.text); slices.Contains(leaseFormats, f) {
		r.fail(leaseFileError(src.path, f))
	}
	return r.err != nil
}
