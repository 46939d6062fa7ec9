package daemon

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// maxAsking is how long a reply is waited for before a verdict is told without it.
	maxAsking = 10 * time.Second
	// flood is a number of lookups that would keep one more waiting.
	flood = 20
)

type replies = map[inventory.Question]inventory.Reply

// inquirer asks the resolver and the wire in the background.
type inquirer interface {
	Run(ctx context.Context, changed func())
	Want(wants []hypervisor.Want)
	Look() (inventory.Records, replies)
}

// inquiry is the questions of one verdict, and the replies that it was made on.
type inquiry struct {
	questions []inventory.Question
	replies   []inventory.Reply
	replied   []bool
	// since is when it began to await a reply, or zero if it awaits none.
	since time.Time
}

func (i *inquiry) renew(v approver.Verdict, questions []inventory.Question, have replies) {
	since := cmp.Or(i.since, time.Now())
	*i = inquiry{questions: questions}
	for _, q := range questions {
		reply, replied := have[q]
		i.replies, i.replied = append(i.replies, reply), append(i.replied, replied)
	}
	if v.Asking {
		i.since = since
	}
}

func (i *inquiry) standsOn(have replies) bool {
	for at, q := range i.questions {
		if reply, replied := have[q]; reply != i.replies[at] || replied != i.replied[at] {
			return false
		}
	}
	return true
}

func (i *inquiry) isUnderWay() bool { return time.Since(i.since) < maxAsking }

// wants puts first what a real node most likely needs, so that made-up CSRs delay none.
// A screen also wants the names of the hosts that have none.
func (o observation) wants(forScreen bool) []hypervisor.Want {
	var likely, others []hypervisor.Want
	for _, j := range o.csrs {
		questions := j.note.inquiry.questions
		if j.tried || len(questions) == 0 {
			continue
		}
		wants := wanting(questions, j.Asking || j.isDue())
		if slices.ContainsFunc(questions, o.inventory.HasAnswer) || o.inventory.Expects(j.Request.Node()) ||
			j.Reason != approver.UnknownHost {
			likely = append(likely, wants...)
		} else {
			others = append(others, wants...)
		}
	}
	if forScreen || len(likely)+len(others) > flood {
		// There are only so many hosts, however many names are asked for.
		likely = append(wanting(o.inventory.ReverseLookups(), false), likely...)
	}
	return slices.Concat(likely, wanting(o.inventory.NodeProbes(), false), others)
}

func wanting(questions []inventory.Question, urgent bool) (wants []hypervisor.Want) {
	for _, q := range questions {
		wants = append(wants, hypervisor.Want{Question: q, Urgent: urgent})
	}
	return wants
}

// inquire hands on the questions of an observation, and notes whether a reply is due.
func (d *Daemon) inquire(o *observation) {
	wants := o.wants(d.forScreen)
	d.inquirer.Want(wants)
	isAsking := func(j *judged) bool { return j.Asking }
	o.asking = !allReplied(wants, o.evidence.Replies) || slices.ContainsFunc(o.csrs, isAsking)
}

func allReplied(wants []hypervisor.Want, have replies) bool {
	return !slices.ContainsFunc(wants, func(w hypervisor.Want) bool {
		_, replied := have[w.Question]
		return !replied
	})
}

// joinOnce is for a command that takes one look. It waits for the answers that would
// show more of the hosts.
func joinOnce(
	ctx context.Context, settings hypervisor.InquirySettings, join func(found inventory.Records) *inventory.Inventory,
) *inventory.Inventory {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(ctx, maxAsking)
	defer cancel()
	asker, changed := hypervisor.NewInquirer(settings), make(chan struct{}, 1)
	running.Go(func() { asker.Run(ctx, func() { signal(changed) }) })
	for {
		found, have := asker.Look()
		inv := join(found)
		wants := wanting(slices.Concat(inv.NodeProbes(), inv.HeardProbes(), inv.ReverseLookups()), false)
		if allReplied(wants, have) || ctx.Err() != nil {
			return inv
		}
		asker.Want(wants)
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}
