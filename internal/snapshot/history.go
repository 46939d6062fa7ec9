package snapshot

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
)

const (
	// mostStrays bounds the stories of CSRs that are no node's, which anyone may file.
	mostStrays = 100
	// mostGone bounds the stories of nodes that are no longer there.
	mostGone = 1000
	// refiling is longer than a kubelet takes to file anew for a CSR that has vanished.
	refiling = 20 * time.Minute
	// mostNames bounds the names and addresses that a story answers to.
	mostNames = 60
)

// History has the story of each node of one cluster, also of those that are gone.
// It is never changed in place, so any goroutine may read it.
type History []Story

// Paused returns the history as it stands after a time in which nobody looked.
func (h History) Paused() History { return h.paused(time.Time{}) }

func (h History) paused(at time.Time) History {
	return each(h, func(story Story) Story {
		story.pause(at)
		return story
	})
}

// NeverJoined returns the stories of the nodes that never joined.
func (h History) NeverJoined() History {
	return keep(h, func(s Story) bool { return s.Joined.IsZero() })
}

// Tally reads like "3 of 5 nodes joined".
func (h History) Tally() string {
	return tally(len(h)-len(h.NeverJoined()), len(h), "node") + " joined"
}

// With returns the history with what a further snapshot shows.
func (h History) With(s Snapshot) History {
	s, _ = s.WithoutCrowd()
	t := newTeller(h.paused(s.Time), s)
	for _, host := range s.Hosts {
		if m := host.Member(); m.Progress != nil && !m.isBootstrap() {
			host.Progress = nil
			t.follow(cmp.Or(host.UUID, lo.FirstOrEmpty(host.MACs), m.Name), m, &host)
		}
	}
	for _, n := range s.Nodes {
		if n.Progress != nil {
			t.followNode(n.Member())
		}
	}
	for _, b := range s.Strays() {
		t.followStray(b.CSR)
	}
	return t.finish()
}

// teller adds one snapshot to the stories.
type teller struct {
	now       time.Time
	connected bool
	// hadCluster is set if any earlier snapshot had the cluster.
	hadCluster    bool
	stories       []*Story
	byKey, byName map[string]*Story
	strays        map[string]*Story
	nodes         map[string]Node
	csrs          map[string]CSR
	// served is when each node filed the last serving CSR that was approved.
	served map[string]time.Time
}

func newTeller(h History, s Snapshot) *teller {
	t := &teller{
		now: s.Time, connected: s.Cluster != "", stories: lo.ToSlicePtr(h),
		byKey: map[string]*Story{}, byName: map[string]*Story{}, strays: map[string]*Story{},
		served: map[string]time.Time{},
		nodes:  lo.KeyBy(s.Nodes, func(n Node) string { return n.Name }),
		csrs:   lo.KeyBy(s.CSRs, func(c CSR) string { return c.Name }),
	}
	for node, csrs := range newIndex(&s).csrs {
		for _, c := range csrs {
			if c.Kind == string(approver.Serving) && c.Verdict == Approved {
				t.served[node] = lo.Latest(t.served[node], c.Created)
			}
		}
	}
	for _, story := range t.stories {
		t.hadCluster = t.hadCluster || story.InCluster
		if story.Key == "" {
			t.strays[story.Name] = story
			continue
		}
		t.byKey[story.Key] = story
		for _, name := range story.Names {
			t.byName[name] = story
		}
	}
	return t
}

func (t *teller) begin(key string) *Story {
	story := &Story{Key: key, Timeline: []Step{}, Holdups: []Holdup{}}
	t.stories = append(t.stories, story)
	return story
}

func nodeKey(name string) string { return "Node " + name }

// storyOf goes on with the story of a Node that has turned out to be this host, or
// of a domain that was defined anew.
func (t *teller) storyOf(key string, m Member) *Story {
	story := cmp.Or(t.byKey[key], t.byKey[nodeKey(m.Node)])
	if namesake := t.byName[m.Domain]; story == nil && namesake != nil && namesake.Domain == m.Domain {
		story = namesake
	}
	return story
}

func (t *teller) follow(key string, m Member, host *Host) {
	story := t.storyOf(key, m)
	// Without the cluster, a node only seems to fall back, and other labs' hosts are listed.
	blind := !t.connected && t.hadCluster
	switch {
	case story == nil && blind:
		return
	case story == nil:
		story = t.begin(key)
	}
	story.LastSeen = t.now
	story.addSteps(m.Timeline)
	if blind {
		return
	}
	story.Key, story.Domain, story.InCluster = key, m.Domain, t.connected
	story.Name, story.Address = cmp.Or(m.Name, story.Name), cmp.Or(m.Address, story.Address)
	story.Names = lo.Take(lo.Compact(lo.Union(m.Names, story.Names)), mostNames)
	for _, name := range m.Names {
		if stray := t.strays[name]; stray != nil {
			story.absorb(*stray)
			delete(t.strays, name)
		}
	}
	t.noteJoining(story, m)
	nodes := slices.Concat([]string{m.Node}, lo.FromPtr(host).Nodes)
	story.noteProof(each(nodes, func(name string) Proof { return t.nodes[name].Proof }))
	retired := m.Stage == StageOff && !story.Joined.IsZero()
	if (!m.Joined || m.Lacks != "") && !retired {
		story.hold(t.holdup(m, host))
	}
}

// noteJoining is not taken in by a node whose pending serving CSR was only deleted.
func (t *teller) noteJoining(story *Story, m Member) {
	if !m.Joined || !story.Joined.IsZero() {
		return
	}
	for _, h := range story.Holdups {
		unanswered := h.Stage == StageServingCSR && h.CSR != nil && t.served[m.Node].Before(h.CSR.Created)
		if unanswered && t.now.Sub(h.Until) < refiling {
			return
		}
	}
	story.Joined = lo.Latest(cmp.Or(m.At, t.now), lo.LastOrEmpty(story.Holdups).Until)
}

func (t *teller) holdup(m Member, host *Host) Holdup {
	h := Holdup{Stage: m.Stage, Lacks: m.Lacks, Why: m.Why, Fix: m.Fix, Host: host,
		From: cmp.Or(m.At, t.now), Until: t.now, Seen: t.now, Open: true}
	if node, found := t.nodes[m.Node]; found {
		node.Progress = nil
		h.Node = &node
	}
	if csr, found := t.csrs[m.CSR]; found {
		h.CSR = &csr
	}
	switch {
	case m.Stage == StageOff && h.CSR != nil:
		h.Lacks, h.Why = h.CSR.Reason, h.CSR.whyPending()
	case m.Stage == StageOff:
		h.Lacks, h.Why = string(StageOff), "it is not running"
	case m.Lacks == "":
		h.Lacks, h.Why = "no cluster", "it is "+m.stagePhrase()+", but the cluster cannot be read"
		h.Fix = "if this lasts, run: nodevouch doctor"
	}
	return h
}

// followNode tells no second story of a Node whose host has gone, or cannot be read.
func (t *teller) followNode(m Member) {
	switch story := t.byName[m.Name]; {
	case story == nil || story.Key == nodeKey(m.Name):
		t.follow(nodeKey(m.Name), m, nil)
	default:
		t.noteJoining(story, m)
	}
}

// followStray leaves out the CSRs that a node has left behind.
func (t *teller) followStray(csr CSR) {
	name := cmp.Or(csr.Node, "CSR "+csr.Name)
	story := t.strays[name]
	if t.byName[name] != nil || story == nil && len(t.strays) >= mostStrays {
		return
	}
	if story == nil {
		story = t.begin("")
		story.Name, story.Names, story.InCluster = name, []string{name}, true
		t.strays[name] = story
	}
	story.LastSeen = t.now
	stage := lo.Ternary(csr.Kind == string(approver.Serving), StageServingCSR, StageClientCSR)
	story.hold(Holdup{Stage: stage, Lacks: csr.Reason, Why: csr.whyPending(), Fix: csr.Fix, CSR: &csr,
		From: cmp.Or(csr.Created, t.now), Until: t.now, Seen: t.now, Open: true})
}

// finish drops the strays that were absorbed, and the hosts that the cluster shows
// to be none of its own.
func (t *teller) finish() History {
	h := History{}
	gone := 0
	for _, story := range slices.Backward(t.stories) {
		if !story.LastSeen.Equal(t.now) {
			gone++
		}
		switch {
		case story.Key == "" && t.strays[story.Name] == nil:
		case t.connected && !story.InCluster:
		case gone <= mostGone || story.LastSeen.Equal(t.now):
			h = append(h, *story)
		}
	}
	slices.Reverse(h)
	return h
}
