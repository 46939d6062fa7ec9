package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
)

// clusters links to the cluster of the Nodes and to that of the Machines, which
// are often the same.
type clusters struct {
	nodes, machines *cluster.Link
}

// sessions is what is there of the two. Each is nil while it is away.
type sessions struct {
	nodes, machines       *cluster.Session
	nodesErr, machinesErr error
}

func newClusters(cfg config.Config, changed func()) clusters {
	nodes := cluster.Options{Kubeconfig: cfg.Kubeconfig, Context: cfg.Context, Nodes: true, Changed: changed}
	if cfg.MachinesKubeconfig == "" && cfg.MachinesContext == "" {
		nodes.Hardware, nodes.Patching = true, cfg.PatchAddresses
		link := cluster.NewLink(nodes)
		return clusters{link, link}
	}
	return clusters{cluster.NewLink(nodes), cluster.NewLink(cluster.Options{
		Kubeconfig: cmp.Or(cfg.MachinesKubeconfig, cfg.Kubeconfig), Context: cfg.MachinesContext,
		Hardware: true, Patching: cfg.PatchAddresses, Changed: changed,
	})}
}

func (c clusters) run(ctx context.Context) {
	var running sync.WaitGroup
	if c.machines != c.nodes {
		running.Go(func() { c.machines.Run(ctx) })
	}
	c.nodes.Run(ctx)
	running.Wait()
}

// sessions returns false while there is no telling yet. No verdict needs a
// Machine, so only a single pass waits for the management cluster.
func (c clusters) sessions(once bool) (sessions, bool) {
	var s sessions
	s.nodes, s.nodesErr = c.nodes.Session()
	if s.machines = s.nodes; c.machines != c.nodes {
		if s.machines, s.machinesErr = c.machines.Session(); s.machinesErr != nil {
			s.machinesErr = fmt.Errorf("for Machines and BareMetalHosts, %w", s.machinesErr)
		}
	}
	return s, !errors.Is(s.nodesErr, cluster.ErrConnecting) && (!once || !errors.Is(s.machinesErr, cluster.ErrConnecting))
}

func (s sessions) objects() cluster.Objects {
	if s.machines == nil {
		return cluster.Objects{Err: s.machinesErr, HardwareErr: s.machinesErr}
	}
	return s.machines.Objects(s.nodes.ClusterName())
}
