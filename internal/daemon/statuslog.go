package daemon

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// maxHostLines is the most hosts that are logged at the level info. A LAN's lease file may hold thousands.
const maxHostLines = 200

// statusLog logs how the clusters and the hosts stand. It logs each line once for as long as it holds.
type statusLog struct {
	log                        logrus.FieldLogger
	clusterOutage, hostsOutage outage
	// connections are those that the log has named.
	connections []*connection
	// inventory is the last that was logged. lines has its lines, and earlierLines those of the one before.
	inventory           *inventory.Inventory
	lines, earlierLines map[string]bool
}

func newStatusLog(log logrus.FieldLogger) *statusLog {
	return &statusLog{
		log: log, lines: map[string]bool{},
		clusterOutage: outage{what: "the cluster"}, hostsOutage: outage{what: "the hosts"},
	}
}

// logOutages logs when the cluster or a source goes away, and when it is back.
func (l *statusLog) logOutages(f facts, inv *inventory.Inventory) {
	if errs := f.clusterErrors(); len(errs) > 0 {
		// When the cluster fails, all its resources do. One error is enough, and best one that needs a person.
		l.clusterOutage.report(l.log, errs[max(0, slices.IndexFunc(errs, isPermanent))])
	} else if length, wasAway := l.clusterOutage.end(); wasAway {
		l.log.Infof("the cluster is back after %s: connected to %s", length, f.workload.description)
		l.connections = append(l.connections, f.workload)
	}

	unread := unreadProblems(inv)
	for _, problem := range unread {
		l.hostsOutage.report(l.log, problem)
	}
	if len(unread) > 0 {
		return
	}
	if length, wasAway := l.hostsOutage.end(); wasAway {
		l.log.Infof("the hosts are back after %s", length)
	}
}

func unreadProblems(inv *inventory.Inventory) []inventory.Problem {
	isOther := func(p inventory.Problem) bool { return p.Kind != inventory.Unread }
	return slices.DeleteFunc(slices.Clone(inv.AllProblems()), isOther)
}

// logChanges logs new connections, missing permissions, and what is new in the inventory.
func (l *statusLog) logChanges(f facts, inv *inventory.Inventory) {
	if f.workload == nil {
		return
	}
	isNewInventory := inv != l.inventory
	l.inventory = inv
	// The lines are kept through an outage, so that its end does not repeat them all.
	if isNewInventory && len(unreadProblems(inv)) == 0 {
		l.earlierLines, l.lines = l.lines, map[string]bool{}
	}
	l.logConnections(f.connections)
	l.logMissingPermissions(f.connections)
	if isNewInventory {
		l.logProblems(inv)
		l.logNetworks(inv)
		l.logHosts(inv)
	}
}

func (l *statusLog) logConnections(conns connections) {
	if l.clusterOutage.isOngoing() {
		return
	}
	for _, conn := range conns.open() {
		if !slices.ContainsFunc(l.connections, conn.isSameAs) {
			l.log.Info("connected to " + conn.description)
		}
	}
	l.connections = conns.open()
}

func (l *statusLog) logMissingPermissions(conns connections) {
	for _, conn := range conns.open() {
		for _, p := range conn.permissions.MissingPermissions() {
			if l.isNew(p.Found) {
				l.log.Warn(p.WithFix())
			}
		}
	}
}

func (l *statusLog) logProblems(inv *inventory.Inventory) {
	for _, p := range inv.AllProblems() {
		switch {
		case p.Kind == inventory.Unread, !l.isNew(p.WithFix()):
		case p.Kind == inventory.NoNetwork:
			l.log.Warn("waiting for the cluster's network: " + p.WithFix())
		default:
			l.log.Warn(p.WithFix())
		}
	}
}

func (l *statusLog) logNetworks(inv *inventory.Inventory) {
	names, why := inv.Networks()
	line := fmt.Sprintf("vouching for the hosts on network %s: %s", strings.Join(names, ", "), why)
	if len(names) > 0 && l.isNew(line) {
		l.log.Info(line)
	}
}

func (l *statusLog) logHosts(inv *inventory.Inventory) {
	level := logrus.InfoLevel
	if len(inv.Hosts()) > maxHostLines {
		level = logrus.DebugLevel
	}
	if !l.log.WithFields(nil).Logger.IsLevelEnabled(level) {
		return
	}
	for _, h := range inv.Hosts() {
		if line := describeHost(h); h.Unread == "" && l.isNew(line) {
			l.log.WithField("host", h.ID()).Log(level, line)
		}
	}
}

// isNew reports whether a line has yet to be logged, and notes that it holds.
func (l *statusLog) isNew(line string) bool {
	isNew := !l.earlierLines[line] && !l.lines[line]
	l.lines[line] = true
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
