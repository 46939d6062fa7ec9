package snapshot

import (
	"time"

	"github.com/samber/lo"
)

// Certificate is one that the cluster has issued to a node.
type Certificate struct {
	Node string
	// Kind is client or serving.
	Kind string
	End  time.Time
}

// certificates keeps each Node's latest certificate of each kind, since it has replaced the others.
func (in Input) certificates() (latest []Certificate) {
	byNode := lo.GroupBy(in.Cluster.Certificates, func(c Certificate) string { return c.Node })
	for _, n := range in.Cluster.Nodes {
		for _, ofKind := range lo.PartitionBy(byNode[n.Name], func(c Certificate) string { return c.Kind }) {
			c := lo.LatestBy(ofKind, func(c Certificate) time.Time { return c.End })
			c.End = in.Clock.ToLocal(c.End)
			latest = append(latest, c)
		}
	}
	return latest
}

// FirstCertificateToEnd also counts the Nodes of which any certificate is known.
func (s Snapshot) FirstCertificateToEnd() (first Certificate, nodesKnown int) {
	first = lo.EarliestBy(s.Certificates, func(c Certificate) time.Time { return c.End })
	return first, len(lo.UniqBy(s.Certificates, func(c Certificate) string { return c.Node }))
}
