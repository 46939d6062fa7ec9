package snapshot

import (
	"regexp"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Tracker sets the progress in a snapshot.
type Tracker struct{ timeline Timeline }

// Annotate is Timeline.Add.
func (t *Tracker) Annotate(s *Snapshot) { *s = t.timeline.Add(*s) }

// New is Build for an inventory alone.
func New(inv *inventory.Inventory, csrs []CSR, problems []string) Snapshot {
	s := Build(Input{Inventory: inv, Records: []inventory.Records{{Kind: inventory.LeaseFile}}})
	s.CSRs, s.Problems = each(csrs, CSR.withFound), each(problems, func(text string) Problem { return Problem{Found: text} })
	return s
}

// Facts is Updates without the keys.
func (g Goal) Facts(s Snapshot) []string {
	return each(g.Updates(s), func(u Update) string { return u.Text })
}

var portNumber = regexp.MustCompile(`:\d{4,5}\b`)

// Gist drops what differs between two attempts that fail in the same way.
func Gist(text string) string { return portNumber.ReplaceAllString(text, "") }

// Members is Statuses.
func (s Snapshot) Members() []HostStatus { return s.Statuses() }

// With adds a snapshot that has its progress.
func (h History) With(s Snapshot) History {
	t := &Timeline{}
	for _, history := range h {
		t.entries = append(t.entries, &entry{HostHistory: history.clone(), inHistory: true})
	}
	t.Add(s)
	return t.History()
}
