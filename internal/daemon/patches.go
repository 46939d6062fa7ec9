package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
)

const (
	reasonContested = "Contested"
	// After undoLimit undone writes, an object is left alone for truce.
	undoLimit = 3
	truce     = 10 * time.Minute
	// A write that lasted for grudge was not undone in a fight.
	grudge = time.Hour
)

// patches carries out plans, and gives way to a controller that undoes them.
type patches struct {
	log       logrus.FieldLogger
	publisher *publish.Publisher
	// events is the limit that all Events share.
	events *rate.Limiter
	// notes is by UID, and only has the objects of the last pass.
	notes map[string]*objectNote
	// settled is the first of the last plans, if nothing is left to say or do about any.
	settled *metal3.Plan
}

type objectNote struct {
	logged string
	// tried is the version that was last patched, which the cache may still show.
	tried string
	// written is what the last write left. To need that again is to be undone.
	written    string
	writtenAt  time.Time
	undone     int
	truceUntil time.Time
}

func (p *patches) apply(ctx context.Context, writer session, o observation) work {
	if o.plans == nil || len(o.plans) > 0 && &o.plans[0] == p.settled {
		return work{}
	}
	notes := make(map[string]*objectNote, len(o.plans))
	var due, waiting []metal3.Plan
	var resting bool
	for _, plan := range o.plans {
		meta := o.objects.Meta[plan.Ref]
		note := cmp.Or(p.notes[meta.UID], &objectNote{})
		notes[meta.UID] = note
		switch {
		case note.tried == meta.Version || time.Now().Before(note.truceUntil):
			resting = true
		case plan.Outcome == metal3.Write && (o.takesFromUnwatched(plan.Host) || o.losesWhileUnwatched(plan.Host)):
		case plan.Outcome == metal3.Leave:
			p.say(note, plan, logrus.DebugLevel, "left alone: "+plan.Message)
		case plan.Outcome == metal3.Wait:
			if note.logged != plan.Message {
				note.logged, waiting = plan.Message, append(waiting, plan)
			}
		case plan.Outcome == metal3.Yield && (o.dryRun || note.logged == plan.Message):
			p.say(note, plan, logrus.WarnLevel, plan.Message)
		case o.dryRun:
			line := fmt.Sprintf("would write addresses: %s; before: %s; after: %s",
				plan.Message, plan.Before, plan.After)
			if p.say(note, plan, logrus.InfoLevel, line) {
				p.audit(snapshot.WouldPatch, plan, meta, plan.Message)
			}
		default:
			due = append(due, plan)
		}
	}
	p.notes, p.settled = notes, nil
	isOpen := func(plan metal3.Plan) bool { return plan.Outcome == metal3.Write || plan.Outcome == metal3.Yield }
	if len(o.plans) > 0 && !resting && !slices.ContainsFunc(o.plans, isOpen) {
		p.settled = &o.plans[0]
	}
	p.tellWaiting(waiting)
	return inParallel(ctx, due, time.Now().Add(minTimeToAct), func(ctx context.Context, plan metal3.Plan) work {
		return p.write(ctx, writer, plan, o.objects.Meta[plan.Ref])
	})
}

// tellWaiting gives a crowd of objects with one cause one line.
func (p *patches) tellWaiting(plans []metal3.Plan) {
	for _, group := range lo.PartitionBy(plans, func(plan metal3.Plan) string { return plan.Message }) {
		line := "no addresses written: " + group[0].Message
		if len(group) > crowd {
			line, group = fmt.Sprintf("%s (and so for %d other objects)", line, len(group)-1), group[:1]
		}
		for _, plan := range group {
			p.entry(plan).Info(line)
		}
	}
}

// takesFromUnwatched reports whether a guest's word gives the host an address of another
// Node, which may be silent only because of an outage.
func (o observation) takesFromUnwatched(h *inventory.Host) bool {
	isUnwatched := func(n inventory.Node) bool { return o.evidence.Unwatched[n.Name] }
	return h != nil && slices.ContainsFunc(h.Addresses, func(a inventory.Address) bool {
		return !h.WasGiven(a.Addr) && slices.ContainsFunc(o.inventory.OtherNodesAt(a.Addr, h), isUnwatched)
	})
}

// losesWhileUnwatched is the other side of that: the host's own Node is the unwatched one.
func (o observation) losesWhileUnwatched(h *inventory.Host) bool {
	isTaken := func(addr netip.Addr) bool {
		owner, owned := o.inventory.Owner(addr)
		return owned && owner != h
	}
	return h != nil && h.State != inventory.Off && slices.ContainsFunc(h.Nodes, func(n inventory.Node) bool {
		return o.evidence.Unwatched[n.Name] && slices.ContainsFunc(n.Addrs, isTaken)
	})
}

func (p *patches) write(ctx context.Context, writer session, plan metal3.Plan, meta cluster.Meta) work {
	note := p.notes[meta.UID]
	if plan.Outcome == metal3.Yield {
		note.logged = plan.Message
		p.giveWay(ctx, writer, plan, meta, plan.Message)
		return work{}
	}
	undone := 0
	if note.written == plan.After && time.Since(note.writtenAt) < grudge {
		undone = note.undone + 1
	}
	if undone >= undoLimit {
		*note = objectNote{truceUntil: time.Now().Add(truce)}
		const format = "%s undid the addresses %d times, so nodevouch leaves this object alone for %.0f minutes"
		message := fmt.Sprintf(format, cmp.Or(meta.Writer, "another controller"), undoLimit, truce.Minutes())
		p.giveWay(ctx, writer, plan, meta, message)
		return work{}
	}
	err := writer.Patch(ctx, plan, meta)
	switch {
	case err == nil:
		*note = objectNote{tried: meta.Version, written: plan.After, writtenAt: time.Now(), undone: undone}
		p.publisher.CountPatch(plan.Ref.Kind)
		p.audit(snapshot.Patched, plan, meta, plan.Message)
		change := logrus.Fields{"before": plan.Before, "after": plan.After}
		p.entry(plan).WithFields(change).Info("wrote addresses: " + plan.Message)
		return work{}
	case errors.Is(err, cluster.ErrOvertaken):
		note.tried = meta.Version
		return work{overtaken: true}
	case p.say(note, plan, logrus.ErrorLevel, "cannot write addresses: "+err.Error()):
		p.audit(snapshot.Failed, plan, meta, err.Error())
	}
	p.publisher.CountFailure("patch")
	return work{failures: []string{fmt.Sprintf("cannot write %s: %v", plan.Ref, err)}}
}

func (p *patches) giveWay(ctx context.Context, w session, plan metal3.Plan, meta cluster.Meta, message string) {
	entry := p.entry(plan).WithField("reason", reasonContested)
	err := errors.New("there are too many Events to record this one")
	if p.events.Allow() {
		err = w.Warn(ctx, plan.Ref, meta, reasonContested, message)
	}
	if err != nil {
		entry = entry.WithError(err)
	}
	p.audit(snapshot.Contested, plan, meta, message)
	entry.Warn(message)
}

func (p *patches) entry(plan metal3.Plan) *logrus.Entry {
	return p.log.WithField("object", objectName(plan.Ref))
}

func objectName(ref metal3.Ref) string { return ref.Kind + "/" + ref.Namespace + "/" + ref.Name }

// say logs a line unless it was the last one about this object, and reports whether it did.
func (p *patches) say(note *objectNote, plan metal3.Plan, level logrus.Level, line string) bool {
	key := line
	if level == logrus.ErrorLevel {
		key = snapshot.Gist(line)
	}
	if note.logged == key {
		return false
	}
	note.logged = key
	p.entry(plan).Log(level, line)
	return true
}
