package main

import (
	"errors"
	"os"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
)

func ipCommand() *cobra.Command {
	cmd := withRunFlags(&cobra.Command{
		Use:   "ip NAME",
		Short: "Print a machine's address",
		Long: `Print the address of the machine with that host name, domain name, MAC or UUID,
and nothing else. IPv4 comes before IPv6. If there is no such address, it prints
nothing on standard output and exits 1.

It needs no cluster. With --kubeconfig or KUBECONFIG, it asks the cluster about a
name that libvirt and the lease files leave open.`,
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
	d := openDaemon(cfg, log)
	s, _ := d.Hosts(cmd.Context())
	d.close()
	address, err := s.AddressOf(name)
	if err != nil && (cfg.Kubeconfig != "" || os.Getenv("KUBECONFIG") != "") {
		withCluster, interrupted := takeSnapshot(cmd, cfg, log, (*daemon.Daemon).View)
		if interrupted != nil {
			return interrupted
		}
		s = withCluster
		address, err = s.AddressOf(name)
	}
	for _, problem := range s.Problems {
		log.Warn(problem)
	}
	if err != nil {
		return failed(cmd, err)
	}
	return show(cmd, false, address, address+"\n", true)
}
