package daemon

import (
	"slices"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
)

// namedBy returns the nodes that are read afresh before these requests are approved:
// each that must be absent or silent and, unless it is a backlog, each that asks.
func namedBy(requests []approver.Request, e approver.Evidence) []string {
	var quiet, asking []string
	for _, r := range requests {
		quiet = append(quiet, mustBeSilent(r, e)...)
		if r.Kind() == approver.Client {
			quiet = append(quiet, r.Node())
		} else {
			asking = append(asking, r.Node())
		}
	}
	names := lo.Union(quiet, asking)
	if len(names) > cluster.MaxNamed {
		names = lo.Uniq(quiet)
	}
	// A malformed request names none.
	return lo.Compact(names)
}

// expected returns the requests that are new, or were left over from the last pass.
func (j *judge) expected(csrs []*cluster.CSR) []approver.Request {
	return lo.FilterMap(csrs, func(csr *cluster.CSR, _ int) (approver.Request, bool) {
		note := j.notes[csr.UID]
		return csr.Request, note == nil || note.verdict.Approves() && note.tried != csr.Version && !note.logged.Approves()
	})
}

// unread returns what must be read afresh for the approvals that are due, and
// whether the observation lacks any of it.
func (o observation) unread() (names []string, lacks bool) {
	due := lo.FilterMap(o.csrs, func(j *judged, _ int) (approver.Request, bool) { return j.Request, j.isDue() })
	wasListed := !o.expires.IsZero() && o.nodes.CachedAt.IsZero()
	if len(due) == 0 || wasListed {
		return nil, false
	}
	names = lo.Union(o.named, namedBy(due, o.evidence))
	return names, o.expires.IsZero() || !slices.Equal(names, o.named)
}
