package daemon

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/activity"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// This file gathers the signs of why a guest has not joined. It runs after a pass, so no approval waits for it.

const (
	// daemonSampleInterval is how often `run` reads the guests' counters and consoles.
	daemonSampleInterval = 10 * time.Second
	// The cluster's tokens are read at most once in tokenInterval, and for no longer than tokenTimeout.
	tokenInterval, tokenTimeout = 30 * time.Second, 2 * time.Second
)

// tokenReader says whether a cluster is seen to have no bootstrap token.
type tokenReader interface {
	ListsNoToken(ctx context.Context) bool
}

// guests is what is known of the domains that have no live Node.
type guests struct {
	activities   map[string]inventory.Activity
	listsNoToken bool
	tokensRead   time.Time
	// loggedCauses has what the log has said of each host since it last had a Node, by the host's domain or name.
	loggedCauses     map[string][]snapshot.Cause
	hasLoggedConsole bool
}

// followGuests updates d.guests. It reports whether each guest has been read often enough.
func (d *Daemon) followGuests(ctx context.Context, p pass, interval time.Duration) (isComplete bool) {
	inv := d.shownInventory(p)
	unjoined := lo.Filter(inv.Hosts(), func(h *inventory.Host, _ int) bool { return h.Node == nil || !h.Node.Alive })
	if p.facts.workload == nil && !d.forScreen && len(d.guests.activities) == 0 && d.timeline.Networks() != nil {
		// All had joined when the cluster went away, and they only seem to have fallen back.
		unjoined = nil
	}
	d.guests.activities, isComplete = d.monitor.Follow(activity.Request{
		URIs: p.cfg.Sources.Libvirt, Targets: targetsOf(p.facts.records, unjoined), Interval: interval,
	})

	isAsking := func(h *inventory.Host) bool {
		listens, _ := inv.KubeletListens(h)
		return listens && h.Node == nil
	}
	tokensAreDue := p.facts.hasCluster() && time.Since(d.guests.tokensRead) > tokenInterval
	if tokensAreDue && slices.ContainsFunc(unjoined, isAsking) {
		ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
		defer cancel()
		d.guests.listsNoToken, d.guests.tokensRead = p.facts.workload.tokens.ListsNoToken(ctx), time.Now()
	}
	return isComplete
}

// wakeUpScreen starts a pass for a command that waits for the guests' rates. `run` can wait for its next poll.
func (d *Daemon) wakeUpScreen() {
	if d.forScreen {
		d.wakeUp()
	}
}

func targetsOf(records []inventory.Records, hosts []*inventory.Host) (targets []activity.Target) {
	sources := lo.SliceToMap(hosts, func(h *inventory.Host) (string, string) { return h.UUID, h.Source })
	for _, r := range records {
		for _, domain := range r.Domains {
			if sources[domain.UUID] == r.Source {
				targets = append(targets, activity.Target{Domain: domain, Source: r.Source, Local: r.Local})
			}
		}
	}
	// libvirt lists its domains in no fixed order.
	slices.SortFunc(targets, func(a, b activity.Target) int { return strings.Compare(a.UUID, b.UUID) })
	return targets
}

// logCauses warns of each cause once for a host, however often a guest that boots in a loop shows it.
func (g *guests) logCauses(log logrus.FieldLogger, s snapshot.Snapshot) {
	logged := map[string][]snapshot.Cause{}
	for _, m := range s.Missing() {
		id := cmp.Or(m.Domain, m.Name)
		logged[id] = g.loggedCauses[id]
		if m.Cause.IsFault() && !slices.Contains(logged[id], m.Cause) {
			logged[id] = append(logged[id], m.Cause)
			log.WithFields(logrus.Fields{"host": id, "cause": m.Cause}).Warnf("%s is stuck: %s; %s", m, m.Why, m.Fix)
		}
	}
	g.loggedCauses = logged

	// A domain that keeps no log is the usual case, and no news.
	denied, isDenied := lo.Find(s.UnreadConsoles(), func(h snapshot.Host) bool { return h.Console.Log != "" })
	if isDenied && !g.hasLoggedConsole {
		g.hasLoggedConsole = true
		log.Info(denied.Console.Unread + "; " + denied.Console.Fix)
	}
}
