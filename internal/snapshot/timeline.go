package snapshot

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
)

// maxGone bounds the hosts that a timeline remembers after they are gone.
const maxGone = 1000

// Timeline remembers what neither libvirt nor the cluster records about the hosts of one cluster:
// when each reached its stage, the steps on its way, and what held it up. No verdict rests on it.
//
// The zero value is ready to use. Only one goroutine may use it at a time.
type Timeline struct {
	// entries are in the order in which they were first seen.
	entries []*entry
	// lastContact has the ClusterID, Networks and Nodes of the last snapshot that had the cluster.
	lastContact Snapshot
}

// entry is the timeline's memory of one host, of one Node that is no host's, or of the CSRs
// under a name that is nobody's.
type entry struct {
	HostHistory
	// inHistory is false for what a report leaves out, such as the bootstrap machine or a LAN's
	// printers. Such an entry is forgotten as soon as a snapshot lacks it.
	inHistory bool
	previous  previousPass
}

// ResumeTimeline goes on from the snapshot in a report directory. A holdup that
// was open then has ended, since nobody knows how long it went on.
func ResumeTimeline(stored Snapshot) *Timeline {
	t := &Timeline{}
	t.rememberContact(stored)
	for _, history := range stored.History {
		e := &entry{HostHistory: history.clone(), inHistory: true}
		e.closeHoldup(time.Time{})
		t.entries = append(t.entries, e)
	}
	return t
}

// HistoryOf makes a history from snapshots that already have their progress, the oldest first.
func HistoryOf(snapshots ...Snapshot) History {
	var history History
	for _, s := range snapshots {
		t := ResumeTimeline(Snapshot{History: history})
		t.add(s, func(e *entry, _ hostFacts, stored *Progress) *Progress {
			for _, step := range lo.FromPtr(stored).Timeline {
				e.addStep(step)
			}
			return stored
		})
		history = t.History()
	}
	return history
}

// IsNewCluster reports whether s is of another cluster than the last snapshot that had one. The ID
// also changes with the API server's address or CA, so a Node that is still there outweighs it.
func IsNewCluster(lastContact, s Snapshot) bool {
	if lastContact.ClusterID == "" || s.ClusterID == "" {
		return false
	}
	return lastContact.ClusterID != s.ClusterID && !shareANode(lastContact, s)
}

// shareANode goes by the time of creation too, since a new install has the same names on the same domains.
func shareANode(a, b Snapshot) bool {
	created := lo.SliceToMap(a.Nodes, func(n Node) (string, time.Time) { return n.Name, n.Created })
	return slices.ContainsFunc(b.Nodes, func(n Node) bool {
		// Each time was converted from the API server's clock.
		return !n.Created.IsZero() && n.Created.Sub(created[n.Name]).Abs() <= 2*clockPrecision
	})
}

// Add records a snapshot, and returns it with the progress of each host and of each
// Node that is no host's. A new cluster starts a new timeline.
func (t *Timeline) Add(s Snapshot) Snapshot {
	if IsNewCluster(t.lastContact, s) {
		*t = Timeline{}
	}
	s = t.add(s, func(e *entry, facts hostFacts, _ *Progress) *Progress { return e.advance(facts, s.Time) })
	s.CSRs = s.csrsWithFixesOfCauses()
	if s.Cluster != "" {
		t.rememberContact(s)
	}
	return s
}

// History returns a copy of what a report shows.
func (t *Timeline) History() History {
	history := History{}
	for _, e := range t.entries {
		if e.inHistory {
			history = append(history, e.clone())
		}
	}
	return history
}

// Networks returns the cluster's networks as they were when it could last be read.
func (t *Timeline) Networks() []string { return t.lastContact.Networks }

func (t *Timeline) rememberContact(s Snapshot) {
	t.lastContact = Snapshot{ClusterID: s.ClusterID, Nodes: s.Nodes}
	if s.Cluster != "" {
		t.lastContact.Networks = s.Networks
	}
}

// progressFunc adds the steps of one snapshot to an entry, and returns its progress.
type progressFunc func(e *entry, facts hostFacts, stored *Progress) *Progress

// add first settles every host's progress, since what goes into the history depends on all of them.
func (t *Timeline) add(s Snapshot, progress progressFunc) Snapshot {
	s.Hosts, s.Nodes = slices.Clone(s.Hosts), slices.Clone(s.Nodes)
	x := newIndex(s)
	matcher := newEntryMatcher(t, s)
	hostEntries := make([]*entry, len(s.Hosts))
	isAHosts := map[string]bool{}
	for i, h := range s.Hosts {
		facts := x.factsOfHost(h)
		hostEntries[i] = matcher.match(hostKey(h), facts.nodeName(), h.Domain)
		s.Hosts[i].Progress = progress(hostEntries[i], facts, h.Progress)
		for _, name := range h.Nodes {
			isAHosts[name] = true
		}
	}
	nodeEntries := make([]*entry, len(s.Nodes))
	for i, n := range s.Nodes {
		if !isAHosts[n.Name] {
			nodeEntries[i] = matcher.match(nodeKey(n.Name), n.Name, "")
			s.Nodes[i].Progress = progress(nodeEntries[i], x.factsOfNode(n), n.Progress)
		}
	}
	t.recordHistory(s, x, hostEntries, nodeEntries)
	t.forget(s, matcher.matched)
	return s
}

// forget bounds the timeline's memory, whatever the snapshots hold and however long a problem lasts.
func (t *Timeline) forget(s Snapshot, present map[*entry]bool) {
	var kept []*entry
	gone := 0
	for _, e := range slices.Backward(t.entries) {
		if s.Cluster != "" && !e.InCluster {
			// It was listed before the cluster's network was known, and has turned out to be another lab's.
			e.inHistory = false
		}
		if present[e] {
			kept = append(kept, e)
			continue
		}
		if len(s.Problems) == 0 {
			// Every source answered, so it is really gone. If it comes back, its stage begins anew.
			e.previous = previousPass{}
		}
		if e.inHistory && e.LastSeen.Before(s.Time) {
			gone++
			e.inHistory = gone <= maxGone
		}
		if e.inHistory {
			kept = append(kept, e)
		}
	}
	slices.Reverse(kept)
	t.entries = kept
}

func hostKey(h Host) string {
	return cmp.Or(h.UUID, lo.FirstOrEmpty(h.MACs), h.Name, lo.FirstOrEmpty(h.Addresses))
}

func nodeKey(name string) string { return "Node " + name }

// entryMatcher finds the entry of each host and Node of one snapshot.
type entryMatcher struct {
	timeline *Timeline
	byKey    map[string]*entry
	// goneDomains has the entries whose domains are not in the snapshot, by the domain's name.
	goneDomains map[string]*entry
	matched     map[*entry]bool
}

func newEntryMatcher(t *Timeline, s Snapshot) entryMatcher {
	m := entryMatcher{
		timeline: t, byKey: make(map[string]*entry, len(t.entries)),
		goneDomains: map[string]*entry{}, matched: make(map[*entry]bool, len(t.entries)),
	}
	isPresent := lo.SliceToMap(s.Hosts, func(h Host) (string, bool) { return h.UUID, true })
	for _, e := range t.entries {
		m.byKey[e.Key] = e
		if e.Domain != "" && !isPresent[e.Key] {
			m.goneDomains[e.Domain] = e
		}
	}
	return m
}

// match returns the entry with that key. Failing that, it takes over the entry of a Node that has
// turned out to be this host or of a domain that was defined anew, or else starts a new one.
func (m entryMatcher) match(key, node, domain string) *entry {
	e := m.byKey[key]
	if e == nil {
		e = cmp.Or(m.byKey[nodeKey(node)], m.goneDomains[domain])
		if e == nil || m.matched[e] {
			e = m.timeline.newEntry()
		}
		delete(m.byKey, e.Key)
		e.Key, e.previous = key, previousPass{}
		m.byKey[key] = e
	}
	m.matched[e] = true
	return e
}

func (t *Timeline) newEntry() *entry {
	e := &entry{}
	t.entries = append(t.entries, e)
	return e
}
