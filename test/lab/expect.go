package lab

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// ApprovedReason is that of nodevouch's approvals.
const ApprovedReason = "NodeVouchApproved"

// IsApproval reports whether the line tells of an approval that was written.
func (l Line) IsApproval() bool { return strings.HasPrefix(l.Msg, "approved") }

// Saying matches the lines that hold text.
func Saying(text string) func(Line) bool {
	return func(l Line) bool { return strings.Contains(l.Msg, text) }
}

// Logs waits for a line that holds text.
func (n *Nodevouch) Logs(t T, text string) Line {
	t.Helper()
	return n.Await(t, fmt.Sprintf("%q", text), Saying(text))
}

// Approves waits until the daemon has approved the CSR, and checks the condition's message.
func (n *Nodevouch) Approves(t T, csr Object, evidence ...string) {
	t.Helper()
	n.Await(t, "the approval of "+csr.Name, func(l Line) bool { return l.CSR == csr.Name && l.IsApproval() })
	if approval := csr.Approval(t); approval.Reason != ApprovedReason || !ContainsAll(approval.Message, evidence) {
		t.Fatalf("%s has the approval %+v, want one with %q", csr.Name, approval, evidence)
	}
}

// Leaves waits until the daemon logs that reason for the CSR, and checks that the CSR is untouched.
func (n *Nodevouch) Leaves(t T, csr Object, reason string, message ...string) {
	t.Helper()
	line := n.Await(t, fmt.Sprintf("%s for %s with %q", reason, csr.Name, message), func(l Line) bool {
		return l.CSR == csr.Name && (l.IsApproval() || l.Reason == reason && ContainsAll(l.Msg, message))
	})
	if line.Reason != reason {
		t.Fatalf("%s: want %s, but it was %s\nThe log:\n%s", csr.Name, reason, line.Msg, n)
	}
	csr.IsUndecided(t)
}

// IsUndecided checks on the API server that a CSR has no condition.
func (o Object) IsUndecided(t T) {
	t.Helper()
	if conditions := o.Field(t, "status", "conditions"); conditions != "null" {
		t.Fatalf("%s must be pending, but has %s", o.Name, conditions)
	}
}

// SilentNode gives a domain a node that last sent a heartbeat an hour ago, and
// files a CSR for it from just after that. So things stand after an hour in
// which nothing could be heard.
func (c *Cluster) SilentNode(t T, name string, d *Domain, ips ...string) (csr Object) {
	t.Helper()
	c.Node(t, name, d.UUID, ips...).Age(t, 2*time.Hour)
	c.Heartbeat(t, name).Age(t, time.Hour)
	csr = c.File(t, Client(name))
	csr.Age(t, 59*time.Minute)
	return csr
}

// Decision is a line of nodevouch's audit log.
type Decision struct {
	Version            int
	Time               time.Time
	Event, CSR, Reason string
}

// Decisions reads an audit log, every line of which must be whole.
func Decisions(t T, path string) []Decision {
	t.Helper()
	var decisions []Decision
	for line := range strings.Lines(readFile(t, path)) {
		var d Decision
		err := json.Unmarshal([]byte(line), &d)
		if err != nil || !strings.HasSuffix(line, "\n") || d.Version == 0 || d.Time.IsZero() || d.Event == "" {
			t.Fatalf("line %d of %s is no whole record: %q", len(decisions)+1, path, line)
		}
		decisions = append(decisions, d)
	}
	return decisions
}

// Mark returns the present end of the log, for OutageLines.
func (n *Nodevouch) Mark() int { return len(n.Lines(Saying(""))) }

var outageEnd = regexp.MustCompile(`^the (cluster is|hosts are) back after `)

// OutageLines returns the warnings, errors and ends of outages since a mark, but for
// those about one CSR, object or host.
func (n *Nodevouch) OutageLines(mark int) []string {
	var lines []string
	for _, l := range n.Lines(Saying(""))[mark:] {
		if l.CSR == "" && l.Object == "" && l.Host == "" &&
			(l.Level != "info" || outageEnd.MatchString(l.Msg) || strings.Contains(l.Msg, "waiting for ")) {
			lines = append(lines, l.Msg)
		}
	}
	return lines
}

// ToldOneOutage checks that the log since a mark has the start of an outage of
// what, each further cause at most once, that many reminders, and its end.
func (n *Nodevouch) ToldOneOutage(t T, mark int, what string, reminders int) {
	t.Helper()
	poll(func() bool { return slices.ContainsFunc(n.OutageLines(mark), outageEnd.MatchString) })
	want := regexp.MustCompile(fmt.Sprintf(`^(waiting for %[1]s: .*\n){1,3}(still waiting for `+
		`%[1]s.*\n){%[2]d}(waiting for %[1]s: .*\n){0,2}%[1]s (is|are) back after .*$`, what, reminders))
	lines := n.OutageLines(mark)
	// What is back may bring warnings of its own.
	for len(lines) > 0 && !outageEnd.MatchString(lines[len(lines)-1]) &&
		!strings.Contains(lines[len(lines)-1], "waiting for ") {
		lines = lines[:len(lines)-1]
	}
	text := strings.Join(lines, "\n")
	if !want.MatchString(text) || len(slices.Compact(slices.Sorted(slices.Values(lines)))) < len(lines) {
		t.Fatalf("want one outage of %s, with %d reminders and no line twice, but got:\n%s", what, reminders, text)
	}
}
