package snapshot

import (
	"slices"
	"time"
)

// overviewVersion changes when an overview can no longer be read as before.
const overviewVersion = 1

// Overview is the status of several clusters.
type Overview struct {
	Version  int             `json:"version"`
	Time     time.Time       `json:"time"`
	Clusters []ClusterStatus `json:"clusters"`
	// Problems are those of no one cluster, such as a kubeconfig that is skipped.
	Problems []string `json:"problems"`
}

// ClusterStatus is one cluster of an overview.
type ClusterStatus struct {
	Name string `json:"name"`
	// Service is the one whose settings it was read with, if any.
	Service    string `json:"service"`
	Kubeconfig string `json:"kubeconfig"`
	Context    string `json:"context"`
	Server     string `json:"server"`
	// InOrder is set if no node or CSR is held up, and there is no problem.
	InOrder bool `json:"inOrder"`
	// CertificatesEnd is when the first node certificate ends, of those that are known.
	CertificatesEnd time.Time `json:"certificatesEnd,omitzero"`
	Snapshot        Snapshot  `json:"snapshot"`
}

// NewClusterStatus sums a snapshot up.
func NewClusterStatus(name, service, kubeconfig string, s Snapshot) ClusterStatus {
	first, _ := s.FirstCertificateToEnd()
	return ClusterStatus{
		Name: name, Service: service, Kubeconfig: kubeconfig, Context: s.Context, Server: s.Server,
		InOrder: s.InOrder(), CertificatesEnd: first.End, Snapshot: s,
	}
}

// NewOverview returns an overview in which no list is nil.
func NewOverview(clusters []ClusterStatus, problems []string, now time.Time) Overview {
	return Overview{
		Version: overviewVersion, Time: now.UTC().Truncate(time.Millisecond),
		Clusters: List(clusters), Problems: List(problems),
	}
}

// HasProblems reports whether anything could not be read, or is skipped.
func (o Overview) HasProblems() bool {
	hasProblems := func(c ClusterStatus) bool { return len(c.Snapshot.Problems) > 0 }
	return len(o.Problems) > 0 || slices.ContainsFunc(o.Clusters, hasProblems)
}

// InOrder reports whether there is no problem, and every cluster is in order.
func (o Overview) InOrder() bool {
	return len(o.Problems) == 0 && !slices.ContainsFunc(o.Clusters, func(c ClusterStatus) bool { return !c.InOrder })
}
