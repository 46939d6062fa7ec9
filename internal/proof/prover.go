package proof

import (
	"context"
	"crypto/x509"
	"io"
	"net/netip"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/queue"
)

// Cluster is what the checks need of a cluster.
type Cluster interface {
	// KubeletCAs returns the CAs that sign kubelets' serving certificates.
	KubeletCAs(ctx context.Context) (*x509.CertPool, error)
	// WarnOfNode records an Event. If it fails, it is called again at the node's next check.
	WarnOfNode(ctx context.Context, node, reason, message string) error
}

// Options set up a Prover. Each may be left out.
type Options struct {
	Log logrus.FieldLogger
	// Changed is called when Update would return something new. It must not block.
	Changed func()
	// ForScreen is set if somebody waits for the results.
	ForScreen bool
	// Events is the rate limit that all Events share.
	Events *rate.Limiter
	// Handshake is [probe.Handshake] by default.
	Handshake func(context.Context, netip.AddrPort) inventory.Handshake
}

// Input is what one pass has read. The zero value stops all checks, and keeps their results.
type Input struct {
	Cluster Cluster
	// ClusterID changes when the cluster is replaced by another.
	ClusterID string
	Inventory *inventory.Inventory
	Statuses  inventory.QueryStatuses
	// ReadAt is when the pass began to read, by this machine's clock.
	ReadAt time.Time
	// Skew is how far the cluster's clock is ahead of this machine's.
	Skew time.Duration
	// Record is set if Events may be written.
	Record bool
	// NoProbe is set if nothing may be sent to guests. Each Node is then unproven.
	NoProbe bool
	// Nodes are those to check.
	Nodes []Node
	// Waiting are the client CSRs that a live Node may hold up, newest first.
	Waiting []WaitingCSR
}

// Node is a Node, with what makes it worth checking again.
type Node struct {
	inventory.Node
	Ready bool
	// BootID and KubeletPort are the Node's own word.
	BootID      string
	KubeletPort int
	// Certificate is the name of its newest serving CSR that was signed.
	Certificate string
}

// Report has the results so far.
type Report struct {
	// Nodes has each Node of the input, by name.
	Nodes map[string]Proof
	// Awaited is when the newest check became due that has no result yet, or zero if there is none.
	Awaited time.Time
}

// Proof is what is known of one node.
type Proof struct {
	Status                Status
	Message, Fix, Command string
	// Warning is set if the real host of a node that is not proven may be asking to join.
	Warning string
	// CertificateEnd is when the serving certificate that its kubelet last showed ends, or zero.
	CertificateEnd time.Time
}

var (
	notChecked = Result{Status: Unproven, Message: "its kubelet has not answered yet"}
	notProbed  = Result{Status: Unproven, Message: "--probe=false sends nothing to guests"}
)

// Prover checks in the background that each node is its guest.
type Prover struct {
	options Options
	limits  limits
	cas     caCache

	mu sync.Mutex
	// input is the last pass's.
	input Input
	nodes map[string]*nodeState
	// first has the nodes that something has happened to, and repeats all others. They are nil
	// unless the prover runs.
	first, repeats *queue.Queue[string]
}

// nodeState is what the prover remembers of one node.
type nodeState struct {
	name    string
	plan    Plan
	basis   basis
	trigger trigger
	result  Result
	// unconfirmed is a contradiction that waits for a newer read of libvirt, since a domain may
	// just have got another port.
	unconfirmed *evidence
	// event is the text of an Event that has yet to be recorded.
	event                       string
	eventHasFailed, wasWarnedOf bool

	schedule
}

// basis is what a result is about. If any of it changes, the result no longer holds.
type basis struct {
	plan, cluster, bootID string
	created               int64
}

// trigger is what makes a node worth checking again, while its result still holds.
type trigger struct {
	certificate  string
	alive, ready bool
}

// New returns a prover that checks nothing until it is run.
func New(options Options) *Prover {
	if options.Log == nil {
		options.Log = &logrus.Logger{Out: io.Discard}
	}
	if options.Changed == nil {
		options.Changed = func() {}
	}
	if options.Events == nil {
		options.Events = rate.NewLimiter(rate.Inf, 0)
	}
	if options.Handshake == nil {
		options.Handshake = probe.Handshake
	}
	return &Prover{options: options, limits: lo.Ternary(options.ForScreen, screenLimits, backgroundLimits)}
}

// Update takes up the Nodes of a pass, and returns the results so far. It waits for no guest.
func (p *Prover) Update(in Input) Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.input = in
	if in.Cluster == nil {
		return Report{}
	}
	report := Report{Nodes: make(map[string]Proof, len(in.Nodes))}
	states := make(map[string]*nodeState, len(in.Nodes))
	waiting := waitingBesideLiveNodes(in.Inventory, in.Waiting)
	for _, node := range in.Nodes {
		state := &nodeState{name: node.Name, result: notProbed}
		if !in.NoProbe {
			state = p.updateNode(node)
			states[node.Name] = state
		}
		if state.result == notChecked || state.unconfirmed != nil {
			report.Awaited = lo.Latest(report.Awaited, state.triggered)
		}
		report.Nodes[node.Name] = p.describe(state, waiting[node.Name])
	}
	p.nodes = states
	return report
}

func (p *Prover) updateNode(node Node) *nodeState {
	state := p.nodes[node.Name]
	if state == nil {
		state = &nodeState{name: node.Name}
	}
	inv := p.input.Inventory
	state.plan = NewPlan(inv, node.Node, node.KubeletPort)
	if !probe.HaveEnded(probe.NameLookups(inv, node.Name), p.input.Statuses) {
		state.plan = state.plan.awaitingLookups()
	}

	if now := (basis{state.plan.key(), p.input.ClusterID, node.BootID, node.Created.Unix()}); now != state.basis {
		state.basis, state.result, state.unconfirmed = now, notChecked, nil
		state.checkSoon()
		if len(state.plan.Targets) == 0 {
			p.setResult(state, state.plan.Decide(Trust{}, nil))
		}
	}
	joined, _ := inv.Node(node.Name)
	if now := (trigger{node.Certificate, joined.Alive, node.Ready}); now != state.trigger {
		state.trigger = now
		state.checkSoon()
	}
	if seen := state.unconfirmed; seen != nil && !p.input.ReadAt.Before(seen.at) {
		p.setResult(state, state.plan.Decide(seen.trust, seen.handshakes))
	}
	p.enqueue(state)
	return state
}

// setResult logs a new status. A new contradiction also gets an Event.
func (p *Prover) setResult(state *nodeState, result Result) {
	before := state.result.Status
	state.result, state.unconfirmed = result, nil
	log := p.options.Log.WithField("node", state.name)
	text := string(result.Status) + ": " + result.Message
	switch result.Status {
	case before:
		log.Debug(text)
	case Contradicted:
		log.Warn(text + "; " + result.Fix)
		if p.input.Record {
			state.event, state.eventHasFailed = result.Message+"; "+result.Fix, false
			state.checkSoon()
		}
	default:
		log.Info(text)
	}
}

// describe adds a warning if a CSR waits beside the node, and logs that once.
func (p *Prover) describe(state *nodeState, csr *WaitingCSR) Proof {
	proof := Proof{Status: state.result.Status, Message: state.result.Message, Fix: state.result.Fix}
	proof.Command, proof.CertificateEnd = state.result.Command, state.result.CertificateEnd
	if csr == nil || proof.Status == Proven {
		return proof
	}
	proof.Warning = waitingWarning(csr.Name, csr.Reason)
	if state.result != notChecked && !state.wasWarnedOf {
		state.wasWarnedOf = true
		p.options.Log.WithField("node", state.name).WithField("csr", csr.Name).Warn(proof.Warning)
	}
	return proof
}
