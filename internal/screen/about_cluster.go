package screen

import (
	"fmt"
	"time"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// aboutCluster says which cluster was read, and when its node certificates end.
func (p *page) aboutCluster(s snapshot.Snapshot) {
	if s.Server == "" {
		return
	}
	p.blank()
	p.say("Cluster: ", unlessEmpty("%s, ", s.Lab)+unlessEmpty("context %s, ", s.Context)+"server "+s.Server)
	if len(s.Nodes) > 0 {
		p.say("Certificates: ", certificatesSentence(s))
	}
}

func certificatesSentence(s snapshot.Snapshot) string {
	first, nodesKnown := s.FirstCertificateToEnd()
	if nodesKnown == 0 {
		return "their end is not known, since no kubelet shows one from the cluster, and no issued CSR is left"
	}
	text := fmt.Sprintf("the first to end is the %s certificate of %s, %s (%s)", first.Kind, first.Node,
		fromNow(first.End, s.Time), first.End.Local().Format("2006-01-02 15:04 MST"))
	if unknown := len(s.Nodes) - nodesKnown; unknown > 0 {
		text += "; none is known of " + snapshot.Count(unknown, "other node")
	}
	return text
}

// fromNow reads like "in 23 h" or "5 min ago". It is empty for a time that is not known.
func fromNow(at, now time.Time) string {
	switch {
	case at.IsZero():
		return ""
	case at.Before(now):
		return snapshot.Span(now.Sub(at)) + " ago"
	}
	return "in " + snapshot.Span(at.Sub(now))
}
