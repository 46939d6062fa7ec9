package daemon

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/metal3"
)

// link keeps in contact with one cluster.
type link interface {
	Run(ctx context.Context)
	// Session returns the present session, or why there is none.
	Session() (session, error)
	Server() string
	Stalled() time.Duration
}

// session is an unbroken stretch of contact with a cluster.
type session interface {
	fmt.Stringer
	URL() string
	Identity() string
	ClusterName() string
	Lacks() []inventory.Problem

	CSRs() ([]*cluster.CSR, error)
	Decisions() []cluster.Decided
	CachedNodes() cluster.Nodes
	ReadNodes(ctx context.Context, names []string) cluster.Nodes
	Objects(clusterName, identity string) cluster.Objects
	KubeletCAs(ctx context.Context) (*x509.CertPool, error)
	AddStatements(opts inventory.Options, nodes cluster.Nodes) (inventory.Options, error)

	Store(ctx context.Context, statement inventory.StoredEntry) error
	Forget(ctx context.Context, node string) error
	Approve(ctx context.Context, csr *cluster.CSR, message string) error
	ExplainPending(ctx context.Context, csr *cluster.CSR, v approver.Verdict) error
	Patch(ctx context.Context, plan metal3.Plan, meta cluster.Meta) error
	Warn(ctx context.Context, ref metal3.Ref, meta cluster.Meta, reason, message string) error
	WarnOfNode(ctx context.Context, name, reason, message string) error
}

type realLink struct{ *cluster.Link }

func (l realLink) Session() (session, error) {
	s, err := l.Link.Session()
	if s == nil {
		return nil, err
	}
	return s, err
}

// clusters links to the cluster of the Nodes and to that of the Machines, which
// are often the same.
type clusters struct{ nodes, machines link }

// sessions is what is there of the two. Each is nil while it is away.
type sessions struct {
	nodes, machines       session
	nodesErr, machinesErr error
}

func newLinks(cfg config.Config, changed func()) (nodes, machines *cluster.Link) {
	nodesJobs, machinesJobs := Jobs(cfg)
	opts := cluster.Options{Kubeconfig: cfg.Kubeconfig, Context: cfg.Context, Jobs: nodesJobs, Changed: changed}
	nodes = cluster.NewLink(opts)
	if machinesJobs == nodesJobs {
		return nodes, nodes
	}
	opts.Kubeconfig = cmp.Or(cfg.MachinesKubeconfig, cfg.Kubeconfig)
	opts.Context, opts.Jobs = cfg.MachinesContext, machinesJobs
	return nodes, cluster.NewLink(opts)
}

// sessions returns false while there is no telling yet. That is so of the management
// cluster too, whose objects may speak against a CSR.
func (c clusters) sessions() (s sessions, known bool) {
	s.nodes, s.nodesErr = c.nodes.Session()
	s.machines = s.nodes
	if c.machines != c.nodes {
		s.machines, s.machinesErr = c.machines.Session()
	}
	if s.machinesErr != nil {
		s.machinesErr = fmt.Errorf("for Machines and BareMetalHosts, %w", s.machinesErr)
	}
	awaited := errors.Is(s.nodesErr, cluster.ErrConnecting) || errors.Is(s.machinesErr, cluster.ErrConnecting)
	return s, !awaited
}

func (s sessions) objects() cluster.Objects {
	if s.machines == nil {
		return cluster.Objects{Err: s.machinesErr, HardwareErr: s.machinesErr, LinksErr: s.machinesErr}
	}
	return s.machines.Objects(s.nodes.ClusterName(), s.nodes.Identity())
}

// lacks are the optional permissions that either cluster refuses.
func (s sessions) lacks() []inventory.Problem {
	if s.machines == nil || s.machines == s.nodes {
		return s.nodes.Lacks()
	}
	return append(s.nodes.Lacks(), s.machines.Lacks()...)
}
