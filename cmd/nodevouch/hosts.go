package main

import (
	"context"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

func hostsCommand() *cobra.Command {
	cmd := configured(&cobra.Command{
		Use:   "hosts",
		Short: "List the hosts with their MACs, addresses and names",
		Long: `List the domains and physical machines with their MACs, addresses and names, from
DHCP leases and reservations. This needs no cluster and no guest agent.

With --kubeconfig or --service, it lists only that cluster's hosts, and adds the
names and addresses that their Nodes and nodevouch approve give them.`,
		Example: `  nodevouch hosts
  nodevouch hosts --network ostestbm -o json
  nodevouch hosts -o ssh-config >~/.ssh/lab.conf
  nodevouch hosts --libvirt none --leases /var/lib/misc/dnsmasq.leases`,
	}, false, listHosts)
	for _, name := range []string{"kubeconfig", "context", "clusters", "cluster"} {
		cmd.Flags().Lookup(name).Hidden = false
	}
	cmd.Flags().Lookup("output").Usage = "print in this `FORMAT`: table, json, hosts, ssh-config or ansible"
	return cmd
}

func listHosts(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
	var s snapshot.Snapshot
	var hasCluster bool
	if cfg.Kubeconfig != "" {
		s, hasCluster = clusterHosts(cmd.Context(), cfg, log)
	}
	if !hasCluster {
		var warnings []string
		s, warnings = allHosts(cmd.Context(), cfg, log)
		for _, warning := range warnings {
			log.Warn(warning)
		}
	}
	warnOfLackingResults(s, log)
	for _, problem := range s.Problems {
		log.Error(problem)
	}
	if len(s.Hosts) == 0 && len(s.Problems) > 0 {
		// An empty list would read as "there are no hosts".
		return errLogged
	}
	format := screen.Hosts
	if cfg.Export != "" {
		format = screen.Exports[cfg.Export]
	}
	hosts := map[string][]snapshot.Host{"hosts": s.Hosts}
	return show(cmd, cfg.JSON, hosts, format(s), len(s.Problems) == 0)
}

// allHosts reads the hosts of every network, with no cluster.
func allHosts(ctx context.Context, cfg config.Config, log *logrus.Logger) (_ snapshot.Snapshot, warnings []string) {
	d := openDaemon(cfg, log)
	defer d.close()
	return d.Hosts(ctx)
}

func warnOfLackingResults(s snapshot.Snapshot, log logrus.FieldLogger) {
	if s.LacksResults {
		log.Warn("a query to DNS or a guest is still open, so an address may be missing or out of date")
	}
}
