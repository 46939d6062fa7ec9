package main

import (
	"context"
	"errors"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/doctor"
	"github.com/nodevouch/nodevouch/internal/labs"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// runDoctorForClusters checks all clusters at the same time.
func runDoctorForClusters(cmd *cobra.Command, cfg config.Config) error {
	var results resultsByLab[doctor.Result]
	work := func(ctx context.Context, cfg config.Config, d *daemon.Daemon) {
		results.set(cfg.Cluster, doctor.Diagnose(gatherAmongOthers(ctx, cfg, d)))
	}
	group := labs.NewGroup(cfg, labs.Options{
		Log: silentLog(), Publisher: &publish.Publisher{}, Work: work, ShowsAllAtOnce: true,
	})
	group.Once(cmd.Context())
	if cmd.Context().Err() != nil {
		return errors.New("the checks were interrupted")
	}
	var clusters []doctor.ClusterResult
	for _, lab := range group.Labs() {
		result, _ := results.get(lab.Name)
		clusters = append(clusters, doctor.ClusterResult{Name: lab.Name, Kubeconfig: lab.Kubeconfig, Result: result})
	}
	all := doctor.NewResults(clusters, group.Problems())
	return show(cmd, cfg.JSON, all, all.Text(styleOf(cmd)), all.Faults == 0)
}

// wiringAmongOthers reads by itself, and takes the other clusters' Nodes from the group's daemon.
type wiringAmongOthers struct {
	doctor.Wiring
	inGroup *daemon.Daemon
}

func (w wiringAmongOthers) OtherNodes(ctx context.Context) []inventory.OtherNode {
	return w.inGroup.OtherNodes(ctx)
}

// gatherAmongOthers needs a second daemon, since the group's is busy showing the guests.
func gatherAmongOthers(ctx context.Context, cfg config.Config, d *daemon.Daemon) doctor.Facts {
	guests := lo.Async(func() (shown snapshot.Snapshot) {
		ctx, cancel := context.WithTimeout(ctx, guestsTimeout)
		defer cancel()
		// Its only error is that ctx has ended.
		_ = d.Show(ctx, func(s snapshot.Snapshot) bool {
			shown = s
			return false
		})
		return shown
	})
	cfg.Clusters = nil
	alone := openDaemon(cfg, silentLog())
	defer alone.close()
	facts := doctor.Gather(ctx, cfg, wiringAmongOthers{Wiring: alone, inGroup: d})
	facts.Guests = <-guests
	return facts
}
