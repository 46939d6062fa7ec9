package main

import (
	"errors"
	"os"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

func ipCommand() *cobra.Command {
	cmd := withRunFlags(&cobra.Command{
		Use:   "ip NAME",
		Short: "Print a machine's address",
		Long: `Print the address of the machine with that host name, domain name, MAC or UUID,
and nothing else. IPv4 comes before IPv6. If there is no such address, it prints
nothing on standard output and exits 1.

It needs no cluster. With --kubeconfig or KUBECONFIG, it looks among that cluster's
hosts first, and prefers an address that the machine's Node reports.`,
		Example: `  ssh core@$(nodevouch ip worker-0)`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("ip takes the name of one machine")
			}
			return nil
		},
	}, printAddress)
	hide(cmd, "output")
	return cmd
}

func printAddress(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
	name := cmd.Flags().Arg(0)
	var s snapshot.Snapshot
	var hasCluster bool
	if cfg.Kubeconfig != "" || os.Getenv("KUBECONFIG") != "" {
		s, hasCluster = clusterHosts(cmd.Context(), cfg, log)
	}
	if cmd.Context().Err() != nil {
		return errInterrupted
	}
	// One listing answers for all of a machine's names, so that they give the same address.
	if !hasCluster || !s.HasHost(name) {
		s, _ = allHosts(cmd.Context(), cfg, log)
	}
	address, err := s.AddressOf(name)
	warnOfLackingResults(s, log)
	for _, problem := range s.Problems {
		log.Warn(problem)
	}
	if err != nil {
		return failed(cmd, err)
	}
	return show(cmd, false, address, address+"\n", true)
}
