package snapshot

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func passAt(second int, hosts ...Host) Snapshot {
	return Snapshot{Cluster: "api", Time: fixture.Now.Add(time.Duration(second) * time.Second), Hosts: hosts}
}

func withProblem(s Snapshot) Snapshot {
	s.Problems = []Problem{{Found: "a file cannot be read"}}
	return s
}

func offDomain(name, uuid string) Host {
	return Host{Domain: name, UUID: uuid, State: string(inventory.Off)}
}

func TestATimelineDoesNotGrowWhileAProblemLasts(t *testing.T) {
	for name, c := range map[string]struct {
		domain string
		want   int
	}{
		"hosts that a report shows":      {"worker-%d", maxGone + 1},
		"hosts that a report leaves out": {"bootstrap-%d", 1},
	} {
		var timeline Timeline
		for i := range maxGone + 200 {
			timeline.Add(withProblem(passAt(i, offDomain(fmt.Sprintf(c.domain, i), fmt.Sprint(i)))))
		}
		if got := len(timeline.entries); got != c.want {
			t.Errorf("%s: it remembers %d, want %d", name, got, c.want)
		}
	}
}

func TestOneHostsHistoryIsBounded(t *testing.T) {
	var timeline Timeline
	host := offDomain("a", "1")
	for i := range 500 {
		host.State, host.Names = []string{"off", "running"}[i%2], []string{fmt.Sprint("name-", i)}
		timeline.Add(withProblem(passAt(10*i, host)))
	}
	h := timeline.History()[0]
	if len(h.Timeline) != maxSteps || len(h.Holdups) != maxHoldups || len(h.Names) != maxNames {
		t.Errorf("got %d steps, %d holdups and %d names", len(h.Timeline), len(h.Holdups), len(h.Names))
	}
}

func TestAStageOutlastsAnOutageButNotAnAbsence(t *testing.T) {
	for want, between := range map[int]Snapshot{0: withProblem(passAt(10)), 20: passAt(10)} {
		var timeline Timeline
		timeline.Add(passAt(0, offDomain("a", "1")))
		timeline.Add(between)
		got := timeline.Add(passAt(20, offDomain("a", "1"))).Hosts[0].Progress.At
		if !got.Equal(passAt(want).Time) {
			t.Errorf("it is off since %s, want second %d", got, want)
		}
	}
}

func TestDomainsOfOneNameOnTwoHypervisorsHaveTwoHistories(t *testing.T) {
	var timeline Timeline
	timeline.Add(passAt(0, offDomain("a", "1")))
	timeline.Add(passAt(1, offDomain("a", "2"), offDomain("a", "1")))
	if h := timeline.History(); len(h) != 2 || h[0].Key != "1" || h[1].Key != "2" {
		t.Errorf("got %+v", h)
	}
}

func TestAHistoryDoesNotChangeOnceItIsTaken(t *testing.T) {
	var timeline Timeline
	timeline.Add(passAt(0, offDomain("a", "1")))
	taken := timeline.History()
	timeline.Add(passAt(60, offDomain("a", "1")))
	if got := taken[0].Holdups[0].Length(); got != 0 {
		t.Errorf("its holdup has grown to %s", got)
	}
}

func TestAClusterIsNewOnlyIfItsNodesAre(t *testing.T) {
	before := Snapshot{ClusterID: "a", Nodes: []Node{{Name: "w", Created: fixture.Now}}}
	for _, c := range []struct {
		id    string
		node  Node
		isNew bool
	}{
		{"a", Node{Name: "x", Created: fixture.Now}, false},
		{"b", Node{Name: "w", Created: fixture.Now}, false},
		{"b", Node{Name: "x", Created: fixture.Now}, true},
		{"b", Node{Name: "w", Created: fixture.Now.Add(time.Hour)}, true},
	} {
		if IsNewCluster(before, Snapshot{ClusterID: c.id, Nodes: []Node{c.node}}) != c.isNew {
			t.Errorf("want %+v", c)
		}
	}
}

func TestAProblemsKeyIgnoresTheWordsOfItsCause(t *testing.T) {
	key := func(kind inventory.ProblemKind, words string) string {
		cause := inventory.Problem{Kind: kind, Found: words, Cause: errors.New(words)}
		return Problem(ProblemOf(fmt.Errorf("cannot read Nodes: %w", cause))).Key()
	}
	first := key("gone", "read tcp 127.0.0.1:40001")
	if first != key("gone", "read tcp 127.0.0.1:40002") || first == key("silent", "read tcp 127.0.0.1:40001") {
		t.Errorf("got the key %q", first)
	}
}
