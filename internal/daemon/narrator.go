package daemon

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"weak"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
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
	// told is the inventory that those facts are of.
	told seen
	// greeted are the sessions that the log has named.
	greeted [2]session
}

func newNarrator(log logrus.FieldLogger, once bool) *narrator {
	cluster, hosts := outage{what: "the cluster"}, outage{what: "the hosts"}
	return &narrator{log: log, once: once, now: map[string]bool{}, cluster: cluster, hosts: hosts}
}

const maxHostLines = 200

// tell logs what is new.
func (n *narrator) tell(s sessions, o observation) {
	if !n.once {
		n.tellOutages(s, o)
	}
	// The facts are kept through an outage, so that its end does not repeat them all.
	isNews := s.nodes != nil && weak.Make(o.inventory) != n.told
	if isNews && len(o.inventory.Unread()) == 0 {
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
	n.tellLacks(s)
	if isNews {
		n.told = weak.Make(o.inventory)
		n.tellFindings(o.inventory)
		n.tellHosts(o.inventory)
	}
}

func (n *narrator) tellLacks(s sessions) {
	for _, p := range s.lacks() {
		if n.isNew(p.Found) {
			n.log.Warn(p.WithFix())
		}
	}
}

func (n *narrator) tellFindings(inv *inventory.Inventory) {
	for _, p := range inv.AllProblems() {
		switch {
		case p.Kind == inventory.Unread || !n.isNew(snapshot.Gist(p.WithFix())):
		case p.Kind == inventory.NoNetwork:
			n.log.Warn("waiting for the cluster's network: " + p.WithFix())
		default:
			n.log.Warn(p.WithFix())
		}
	}
}

func (n *narrator) tellOutages(s sessions, o observation) {
	// When the cluster fails, all its resources do. The first is enough.
	if troubles := o.troubles(); len(troubles) > 0 {
		n.cluster.tell(n.log, troubles[max(0, slices.IndexFunc(troubles, isFault))])
	} else if length, was := n.cluster.end(); was {
		n.log.Infof("the cluster is back after %s: connected to %s", length, s.nodes)
		n.greeted[0] = s.nodes
	}
	for _, p := range o.inventory.AllProblems() {
		if p.Kind == inventory.Unread {
			n.hosts.tell(n.log, p)
		}
	}
	if len(o.inventory.Unread()) > 0 {
		return
	}
	if length, was := n.hosts.end(); was {
		n.log.Infof("the hosts are back after %s", length)
	}
}

func (n *narrator) greet(s sessions) {
	for i, one := range []session{s.nodes, s.machines} {
		if one != nil && !slices.Contains(n.greeted[:], one) && n.cluster.began.IsZero() {
			n.log.Info("connected to " + one.String())
			n.greeted[i] = one
		}
	}
}

func (n *narrator) tellHosts(inv *inventory.Inventory) {
	if names, why := inv.Networks(); len(names) > 0 {
		line := fmt.Sprintf("vouching for the hosts on network %s: %s", strings.Join(names, ", "), why)
		if n.isNew(line) {
			n.log.Info(line)
		}
	}
	// A LAN's lease file may hold thousands of hosts.
	level := logrus.InfoLevel
	if len(inv.Hosts()) > maxHostLines {
		level = logrus.DebugLevel
	}
	if !n.log.WithFields(nil).Logger.IsLevelEnabled(level) {
		return
	}
	for _, h := range inv.Hosts() {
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
	name := "no name"
	if len(h.Names) > 0 {
		name = fmt.Sprintf("the name %s from %s", h.Names[0].Name, h.Names[0].Origin.Phrase())
	}
	var addresses []string
	for _, a := range h.Addresses {
		addresses = append(addresses, fmt.Sprintf("%s from %s", a.Addr, a.Origin.Phrase()))
	}
	return fmt.Sprintf("%s (%s) has %s, and %s", h, h.State, name, cmp.Or(strings.Join(addresses, ", "), "no address"))
}
