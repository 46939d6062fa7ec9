package daemon

import (
	"context"
	"errors"
	"sync"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
)

// pass holds what each step returned. Nothing in it changes afterwards, so goroutines can share it.
type pass struct {
	cfg      config.Config
	facts    facts
	decision decision
	// plans say what to write into the Machines and BareMetalHosts.
	plans []metal3.Plan
	// lacksResults is set while a query that this pass asked for has never ended.
	lacksResults bool
	outcome      outcome
}

// makePass reads, decides and acts.
func (d *Daemon) makePass(ctx context.Context, conns connections) pass {
	facts, decision := d.readAndDecideAmongOthers(ctx, conns)
	p := pass{cfg: d.cfg, facts: facts, decision: decision}

	// No approval waits for the plans, and no query waits for a slow approval.
	var planning sync.WaitGroup
	planning.Go(func() {
		p.plans = planPatches(d.cfg, facts, decision)
		p.lacksResults = d.askQueries(facts, decision, p.plans)
	})
	p.outcome = d.act(ctx, facts, decision)
	planning.Wait()
	return p
}

// readAndDecide returns a decision whose approvals rest on a read that is deep enough for them.
func (d *Daemon) readAndDecide(ctx context.Context, conns connections) (facts, decision) {
	if conns.workload == nil {
		facts := d.readWithoutCluster(ctx, conns)
		return facts, d.decider.decideWithoutCluster(facts)
	}

	// The CSRs are listed first, so that all the evidence is newer than each of them.
	list := d.listCSRs(conns.workload.reader)
	depth := d.expectedDepth(list.csrs)
	for {
		facts := d.read(ctx, conns, list, depth)
		if now := d.connectors.Load().connections(); now.workloadIsAway() {
			// The connection has ended meanwhile, and its connector knows best why.
			return d.readAndDecide(ctx, now)
		}
		decision := d.decider.decide(facts, d.cfg.Policy)
		needed := d.neededDepth(decision.csrs)
		if needed <= depth {
			return facts, decision
		}
		depth = needed
	}
}

// expectedDepth guesses what neededDepth will say. That spares most approvals a second read.
func (d *Daemon) expectedDepth(csrs []*cluster.CSR) depth {
	deepest := cached
	for _, csr := range csrs {
		deepest = max(deepest, d.depthFor(csr, d.decider.expect(csr)))
	}
	return deepest
}

func (d *Daemon) neededDepth(csrs []judgedCSR) depth {
	deepest := cached
	for _, csr := range csrs {
		deepest = max(deepest, d.depthFor(csr.CSR, csr.verdict))
	}
	return deepest
}

// depthFor is how deep a read must be for the act step to carry out a verdict.
func (d *Daemon) depthFor(csr *cluster.CSR, verdict approver.Verdict) depth {
	if !d.cfg.Approve || !d.approvals.isDue(csr, verdict, d.cfg.DryRun) {
		return cached
	}
	return depthToDecide(csr)
}

// act approves what passes, and logs what must wait. The commands that only show things do not act.
func (d *Daemon) act(ctx context.Context, f facts, dec decision) outcome {
	// The end of ctx may have cut a read short, and its verdicts would blame the source.
	if !d.cfg.Approve || f.workload == nil || f.csrsErr != nil || ctx.Err() != nil {
		d.health.approval.stop()
		return outcome{}
	}
	out := d.approvals.act(ctx, batch{f, dec, d.cfg.Policy, d.cfg.DryRun})
	// An API server that takes no approval may take no heartbeat either.
	d.decider.distrustSilence(out.refused, dec.evidence)

	if out.ranOutOfTime && out.sent == 0 {
		d.health.approval.start()
	} else {
		d.health.approval.stop()
	}
	return out
}

// writesApprovals reports whether what passes is written to the cluster.
func (p pass) writesApprovals() bool { return p.cfg.Approve && !p.cfg.DryRun }

// problems is everything that the pass could not read, choose or approve.
func (p pass) problems() []inventory.Problem {
	return append(p.readProblems(), problemsOf(p.outcome.failures)...)
}

func (p pass) readProblems() []inventory.Problem {
	problems := problemsOf(p.facts.clusterErrors())
	for _, problem := range p.decision.inventory.AllProblems() {
		// Without the cluster, it is no news that its network is not known.
		lacksNetwork := problem.Kind == inventory.NoNetwork && p.facts.workload != nil
		if problem.Kind == inventory.Unread || lacksNetwork {
			problems = append(problems, problem)
		}
	}
	return problems
}

func problemsOf(errs []error) (problems []inventory.Problem) {
	for _, err := range errs {
		problems = append(problems, snapshot.ProblemOf(err))
	}
	return problems
}

// isPermanent reports whether waiting will not mend an error.
func isPermanent(err error) bool { return errors.As(err, &cluster.PermanentError{}) }

// failureKey is the same for each request that fails for one reason. Only a permanent error has words that last.
func failureKey(err error) string {
	if isPermanent(err) {
		return err.Error()
	}
	return inventory.ErrorKey(err)
}
