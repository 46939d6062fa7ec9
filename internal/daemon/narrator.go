package daemon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// narrator logs how things stand, each fact once for as long as it holds.
type narrator struct {
	log logrus.FieldLogger
	// once makes every trouble an error, since a single pass waits for nothing.
	once bool
	// before and now hold the facts of the last pass and of this one.
	before, now    map[string]bool
	cluster, hosts outage
	// greeted are the sessions that the log has named.
	greeted [2]*cluster.Session
}

func newNarrator(log logrus.FieldLogger, once bool) *narrator {
	return &narrator{log: log, once: once, cluster: outage{what: "the cluster"}, hosts: outage{what: "the hosts"}}
}

const maxHostLines = 200

// tell logs what is new.
func (n *narrator) tell(s sessions, o observation) {
	if !n.once {
		n.tellOutages(s, o)
	}
	if s.nodes == nil && !n.once {
		// The facts are kept, so that an outage does not repeat them all.
		return
	}
	unread := o.inventory.Unread()
	if len(unread) == 0 || n.now == nil {
		n.before, n.now = n.now, map[string]bool{}
	}
	for _, problem := range o.problems() {
		if n.once && n.isNew(snapshot.Gist(problem)) {
			n.log.Error(problem)
		}
	}
	if s.nodes == nil {
		return
	}
	n.greet(s)
	// Problems starts with what is unread.
	for _, text := range o.inventory.Problems()[len(unread):] {
		if n.isNew(snapshot.Gist(text)) {
			n.log.Warn("waiting for the cluster's network: " + text)
		}
	}
	for _, oddity := range o.inventory.Oddities() {
		if n.isNew(oddity) {
			n.log.Warn(oddity)
		}
	}
	n.tellHosts(o.inventory)
}

func (n *narrator) tellOutages(s sessions, o observation) {
	// When the cluster fails, all its resources do. The first is enough.
	if len(o.troubles) > 0 {
		lead := o.troubles[max(0, slices.IndexFunc(o.troubles, func(t trouble) bool { return t.fault }))]
		n.cluster.tell(n.log, lead, lead.cause())
	} else if length, was := n.cluster.end(); was {
		n.log.Infof("the cluster is back after %s: connected to %s", length, s.nodes)
		n.greeted[0] = s.nodes
	}
	for _, text := range o.inventory.Unread() {
		source, _, _ := strings.Cut(text, ": ")
		n.hosts.tell(n.log, trouble{text: text}, source+trouble{text: text}.cause())
	}
	if len(o.inventory.Unread()) > 0 {
		return
	}
	if length, was := n.hosts.end(); was {
		n.log.Infof("the hosts are back after %s", length)
	}
}

func (n *narrator) greet(s sessions) {
	for i, session := range []*cluster.Session{s.nodes, s.machines} {
		if session != nil && !slices.Contains(n.greeted[:], session) && n.cluster.began.IsZero() {
			n.log.Info("connected to " + session.String())
			n.greeted[i] = session
		}
	}
}

func (n *narrator) tellHosts(inventory *inventory.Inventory) {
	if names, why := inventory.Networks(); len(names) > 0 {
		if line := fmt.Sprintf("vouching for the hosts on network %s: %s", strings.Join(names, ", "), why); n.isNew(line) {
			n.log.Info(line)
		}
	}
	// A LAN's lease file may hold thousands of hosts.
	level := logrus.InfoLevel
	if len(inventory.Hosts()) > maxHostLines {
		level = logrus.DebugLevel
	}
	for _, h := range inventory.Hosts() {
		if line := describeHost(h); h.Unread == "" && n.isNew(line) {
			n.log.WithField("host", h.ID()).Log(level, line)
		}
	}
}

func (n *narrator) isNew(fact string) bool {
	isNew := !n.before[fact] && !n.now[fact]
	n.now[fact] = true
	return isNew
}

func describeHost(h *inventory.Host) string {
	name, addresses := "no name", "no address"
	if len(h.Names) > 0 {
		name = fmt.Sprintf("the name %s from %s", h.Names[0].Name, h.Names[0].Origin.Phrase())
	}
	if len(h.Addresses) > 0 {
		var parts []string
		for _, a := range h.Addresses {
			parts = append(parts, fmt.Sprintf("%s from %s", a.Addr, a.Origin.Phrase()))
		}
		addresses = strings.Join(parts, ", ")
	}
	return fmt.Sprintf("%s (%s) has %s, and %s", h, h.State, name, addresses)
}
