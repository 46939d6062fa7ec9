package daemon

import (
	"context"
	"maps"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"time"
	"weak"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
)

// followUps hands each pass to a loop of its own, which patches, records Events and
// publishes. So none of those spends an approval's time. A pass that finds that loop
// busy replaces the one that is waiting.
type followUps struct {
	waiting chan observation
	pulse   pulse
	// collected is the inventory that the heap was last sized for.
	collected seen
}

// hugeLab is the number of hosts from which an inventory is most of the heap.
const hugeLab = 2000

// hugeLabGCPercent leaves little room beside it, since a join needs room for a second.
const hugeLabGCPercent = 22

// collect is for when the inventory before this one has been let go. A collection during
// the join saw both, and would have the heap grow to fit two.
func (f *followUps) collect(inv *inventory.Inventory) {
	if len(inv.Hosts()) > hugeLab && f.collected != weak.Make(inv) {
		f.collected = weak.Make(inv)
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(hugeLabGCPercent)
		}
		runtime.GC()
	}
}

// hand never waits. Only one goroutine may call it.
func (f *followUps) hand(o observation) {
	select {
	case skipped := <-f.waiting:
		if skipped.inventory == o.inventory {
			o.vouched = append(o.vouched, skipped.vouched...)
		}
	default:
	}
	f.waiting <- o
}

// followUpUntil returns when ctx ends. It asks for the passes that its own work needs.
func (d *Daemon) followUpUntil(ctx context.Context) {
	var again <-chan time.Time
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-again:
			d.rouse()
		case o := <-d.followUps.waiting:
			d.followUps.pulse.begin()
			o = d.followUp(ctx, o)
			o.proofs = d.prover.follow(o)
			if ctx.Err() == nil && (d.OnHeadline != nil || d.publisher.WantsState()) {
				d.publishUnlessSame(o)
			}
			d.followUps.collect(o.inventory)
			d.followUps.pulse.end()
			again = nil
			if pace := followUpPace(o); pace < idlePace {
				again = time.After(pace)
			}
		}
	}
}

// followUp makes the writes that no node waits for.
func (d *Daemon) followUp(ctx context.Context, o observation) observation {
	o = d.planner.complete(o)
	o.add(d.patches.apply(ctx, o.machines, o))
	o.add(d.events.explain(ctx, o))
	return o
}

// planner keeps the plans for as long as what they were made of holds.
type planner struct {
	// from lacks the inventory.
	from      metal3.Input
	inventory seen
	plans     []metal3.Plan
}

// complete adds the plans, if any can be made.
func (p *planner) complete(o observation) observation {
	if !o.patching || o.nodes.Evidence.NodesErr != nil || o.objects.Err != nil {
		return o
	}
	in := o.objects.Input
	in.Vouched = o.vouched
	if p.inventory != weak.Make(o.inventory) || !reflect.DeepEqual(in, p.from) {
		p.from, p.inventory = in, weak.Make(o.inventory)
		in.Inventory = o.inventory
		p.plans = append([]metal3.Plan{}, metal3.Plans(in)...)
	}
	o.plans = p.plans
	return o
}

// restPerHost is how long a snapshot stands, for each host and CSR, while nothing changes
// but the time. So keeping its ages fresh takes the same share of a core in any lab.
const restPerHost = 20 * time.Millisecond

// shown is the last pass that was published.
type shown struct {
	observation
	decided map[string]snapshot.Decision
	// until is when its snapshot is to be made anew in any case.
	until time.Time
}

// publishUnlessSame spares a large lab the snapshot of a pass that has nothing new but
// the time and the heartbeats.
func (d *Daemon) publishUnlessSame(o observation) {
	last := d.shown
	var decided map[string]snapshot.Decision
	if o.hasCluster() {
		decided = lo.KeyBy(o.decided(nil), func(d snapshot.Decision) string { return d.Name })
	}
	isSame := o.inventory == last.inventory && slices.Equal(o.problems(), last.problems()) &&
		slices.EqualFunc(o.csrs, last.csrs, (*judged).showsAs) && o.proofs.showAs(last.proofs) &&
		reflect.DeepEqual(o.nodes.States, last.nodes.States) && reflect.DeepEqual(o.objects.Input, last.objects.Input)
	if isSame && maps.Equal(decided, last.decided) && time.Now().Before(last.until) {
		d.publisher.KeepState()
		return
	}
	s := d.publish(o, o.verdicts(), o.problems())
	d.shown = shown{o, decided, time.Now().Add(time.Duration(len(s.Hosts)+len(s.CSRs)) * restPerHost)}
}
