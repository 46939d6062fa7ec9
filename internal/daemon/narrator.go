package daemon

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/internal/cluster"
)

// narrator logs how things stand, each fact once for as long as it holds.
type narrator struct {
	log logrus.FieldLogger
	// before and now hold the facts of the last pass and of this one.
	before, now map[string]bool
	wasUnread   bool
}

const maxHostLines = 200

var portNumber = regexp.MustCompile(`:\d{4,5}\b`)

// gist drops what differs between two attempts that fail in the same way.
func gist(text string) string { return portNumber.ReplaceAllString(text, "") }

// tell logs what is new, and returns everything that is wrong. A single pass
// waits for nothing, so there all of that is an error.
func (n *narrator) tell(s sessions, o observation, once bool) (problems []string) {
	n.before, n.now = n.now, map[string]bool{}
	trouble := func(text string, isFault bool, what string) {
		problems = append(problems, text)
		switch {
		case !n.isNew(gist(text)):
		case isFault || once:
			n.log.Error(text)
		default:
			n.log.Warn("waiting for " + what + ": " + text)
		}
	}
	for _, err := range append(o.unreadable, s.nodesErr) {
		if err != nil {
			trouble(err.Error(), errors.As(err, &cluster.Fault{}), "the cluster")
		}
	}
	unread := o.inventory.Unread()
	for _, text := range unread {
		trouble(text, false, "the hosts")
	}
	if n.wasUnread && len(unread) == 0 {
		n.log.Info("the hosts can be read")
	}
	n.wasUnread = len(unread) > 0
	if s.nodes == nil {
		return problems
	}

	for _, session := range []*cluster.Session{s.nodes, s.machines} {
		if session != nil && n.isNew(fmt.Sprintf("%p", session)) {
			n.log.Info("connected to " + session.String())
		}
	}
	// Problems starts with what is unread.
	for _, text := range o.inventory.Problems()[len(unread):] {
		trouble(text, false, "the cluster's network")
	}
	for _, oddity := range o.inventory.Oddities() {
		if n.isNew(oddity) {
			n.log.Warn(oddity)
		}
	}
	if names, why := o.inventory.Networks(); len(names) > 0 {
		if line := fmt.Sprintf("vouching for the hosts on network %s: %s", strings.Join(names, ", "), why); n.isNew(line) {
			n.log.Info(line)
		}
	}
	// A LAN's lease file may hold thousands of hosts.
	level := logrus.InfoLevel
	if len(o.inventory.Hosts()) > maxHostLines {
		level = logrus.DebugLevel
	}
	for _, h := range o.inventory.Hosts() {
		if line := describeHost(h); h.Unread == "" && n.isNew(line) {
			n.log.WithField("host", h.ID()).Log(level, line)
		}
	}
	return problems
}

func (n *narrator) isNew(fact string) bool {
	isNew := !n.before[fact] && !n.now[fact]
	n.now[fact] = true
	return isNew
}

func describeHost(h *hypervisor.Host) string {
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
