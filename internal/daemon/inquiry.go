package daemon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/proof"
)

// maxAsking is how long a reply is waited for before a verdict is told without it.
const maxAsking = 10 * time.Second

type replies = map[inventory.Query]inventory.QueryStatus

// inquirer asks the resolver and the wire in the background.
type inquirer interface {
	Run(ctx context.Context, changed func())
	Want(wants []probe.Want)
	Read() (inventory.Records, replies)
}

// inquiry is the questions of one verdict, and the replies that it was made on.
type inquiry struct {
	questions []inventory.Query
	replies   replies
	// since is when it began to await a reply, or zero if it awaits none.
	since time.Time
}

func (i *inquiry) renew(v approver.Verdict, questions []inventory.Query, have replies) {
	since := cmp.Or(i.since, time.Now())
	*i = inquiry{questions: questions}
	if len(questions) > 0 {
		i.replies = lo.PickByKeys(have, questions)
	}
	if v.Asking {
		i.since = since
	}
}

func (i *inquiry) standsOn(have replies) bool {
	return len(i.questions) == 0 || maps.Equal(i.replies, lo.PickByKeys(have, i.questions))
}

func (i *inquiry) isUnderWay() bool { return time.Since(i.since) < maxAsking }

// wants puts first what a real node most likely needs, so that made-up CSRs delay none.
// A screen also wants the names and addresses of the hosts that have none.
func (o observation) wants(forScreen bool) []probe.Want {
	var likely, others []probe.Want
	// Only a node's newest CSR of each kind goes first, so that no one node can flood.
	type turn struct {
		node string
		kind approver.Kind
	}
	hadTurn := map[turn]bool{}
	for _, j := range o.csrs {
		questions := j.note.inquiry.questions
		if j.tried || len(questions) == 0 {
			continue
		}
		wants, its := wanting(questions, j.Asking || j.Approves()), turn{j.Request.Node(), j.Request.Kind()}
		if !hadTurn[its] && o.isLikely(its.node, questions) {
			likely, hadTurn[its] = append(likely, wants...), true
		} else {
			others = append(others, wants...)
		}
	}
	if forScreen || len(others) > probe.Flood {
		// There are only so many hosts, however many names are asked for.
		likely = append(likely, wanting(o.inventory.ReverseLookups(), false)...)
	}
	if forScreen {
		likely = append(likely, wanting(o.inventory.HeardProbes(), false)...)
	}
	return slices.Concat(likely, nodeWants(o.inventory, o.evidence.QueryStatuses), others)
}

// isLikely reports whether something in the lab speaks for a node's name.
func (o observation) isLikely(node string, questions []inventory.Query) bool {
	_, exists := o.inventory.Node(node)
	return exists || o.inventory.Expects(node) || len(o.inventory.Lookup(node, true)) > 0 ||
		slices.ContainsFunc(questions, o.inventory.HasResult)
}

// nodeWants asks for no Node's address before the cluster's own are known.
func nodeWants(inv *inventory.Inventory, have replies) []probe.Want {
	probes, shared := wanting(inv.NodeProbes(), false), wanting(inv.ClusterLookups(), false)
	switch {
	case len(probes) == 0:
		return nil
	case !allReplied(shared, have):
		return shared
	}
	return append(shared, probes...)
}

// nameWants asks whose name it is, where a guest has one only from its Node.
func nameWants(inv *inventory.Inventory) (wants []probe.Want) {
	for _, h := range inv.Hosts() {
		for _, n := range h.Nodes {
			wants = append(wants, wanting(proof.Lookups(inv, n.Name), false)...)
		}
	}
	return wants
}

func wanting(questions []inventory.Query, urgent bool) (wants []probe.Want) {
	for _, q := range questions {
		wants = append(wants, probe.Want{Query: q, Urgent: urgent})
	}
	return wants
}

// inquire hands on the questions of an observation, and notes whether a reply is due.
func (d *Daemon) inquire(o *observation) {
	wants := o.wants(d.forScreen)
	if o.probing && (d.forScreen || !d.cfg.Once) {
		wants = append(wants, nameWants(o.inventory)...)
	}
	d.inquirer.Want(wants)
	isAsking := func(j *judged) bool { return j.Asking }
	o.asking = !allReplied(wants, o.evidence.QueryStatuses) || slices.ContainsFunc(o.csrs, isAsking)
}

func allReplied(wants []probe.Want, have replies) bool {
	return !slices.ContainsFunc(wants, func(w probe.Want) bool {
		_, replied := have[w.Query]
		return !replied
	})
}

// joinOnce is for a command that takes one look. It waits for the answers that would
// show more of the hosts.
func joinOnce(
	ctx context.Context, settings probe.Settings, join func(found inventory.Records) *inventory.Inventory,
) (*inventory.Inventory, replies) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(ctx, maxAsking)
	defer cancel()
	asker, changed := probe.New(settings), make(chan struct{}, 1)
	running.Go(func() { asker.Run(ctx, func() { signal(changed) }) })
	for {
		found, have := asker.Read()
		inv := join(found)
		wants := append(nodeWants(inv, have), wanting(append(inv.HeardProbes(), inv.ReverseLookups()...), false)...)
		wants = append(wants, nameWants(inv)...)
		if allReplied(wants, have) || ctx.Err() != nil {
			return inv, have
		}
		asker.Want(wants)
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}
