package inventory

// Options is what the administrator said on the command line.
type Options struct {
	// Networks are the cluster's networks, bridges or macvtap devices. With
	// none, the network is found from the cluster's addresses.
	Networks []string
	// EveryNetwork takes all networks where Networks is empty, each as a lab
	// of its own. It is for listing hosts, never for judging.
	EveryNetwork bool
	// Only keeps the domains that match one of these path.Match patterns.
	Only []string
	// Exclude leaves out those that match one of these.
	Exclude       []string
	ManualEntries []ManualEntry
	// ApprovedEntries are those of `nodevouch approve`, and ReadsApprovedEntries is set if those may be read.
	ApprovedEntries      []ApprovedEntry
	ReadsApprovedEntries bool
	// Service is the installed service that these options are from, if it is known.
	Service string
	// Lab is the cluster's name among several, and OtherNodes are the live and joining nodes of the rest.
	Lab        string
	OtherNodes []OtherNode
	// DNSDomains are canonical names, added to the networks' own DNS domains.
	DNSDomains []string
	// RequireReservation ignores the names that guests chose.
	RequireReservation bool
}

// IsOneOfSeveral reports whether the cluster is one of --clusters.
func (o Options) IsOneOfSeveral() bool { return o.Lab != "" }
