package snapshot

// Timeline remembers what happened to each host of one cluster. The zero value is ready to use.
// Only one goroutine may use it at a time.
type Timeline struct {
	tracker   Tracker
	history   History
	clusterID string
	networks  []string
}

// ResumeTimeline goes on from the snapshot in a report directory.
func ResumeTimeline(stored Snapshot) *Timeline {
	return &Timeline{history: stored.History.Paused(), clusterID: stored.ClusterID}
}

// Add records a snapshot, and returns it with the progress of each host.
func (t *Timeline) Add(s Snapshot) Snapshot {
	if s.Cluster != "" {
		if t.clusterID != "" && t.clusterID != s.ClusterID {
			*t = Timeline{}
		}
		t.clusterID, t.networks = s.ClusterID, s.Networks
	}
	t.tracker.Annotate(&s)
	t.history = t.history.With(s)
	return s
}

// History returns what a report shows. Any goroutine may read the result.
func (t *Timeline) History() History { return t.history }

// Networks returns the cluster's networks as they were when it could last be read.
func (t *Timeline) Networks() []string { return t.networks }

// HistoryOf is temporary.
func HistoryOf(s Snapshot) History { return History{}.With(s) }
