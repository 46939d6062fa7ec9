package main

import (
	"errors"
	"slices"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/screen"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [NODE...]",
		Short: "Check that each node is the guest that it claims to be",
		Long: `Make a TLS handshake with each node's kubelet, at its machine's own address. A node
is proven if the key of its serving certificate answers from its domain's own bridge
port. It is contradicted if that key answers from something else, or if the domain
has another node's. Otherwise it is unproven, which is no fault.

It sends no credential and no request, changes nothing, and ends within 15 s. It
exits 1 if a node is contradicted or not found, or if something cannot be read.`,
		Example: `  nodevouch verify
  nodevouch verify worker-0 -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if slices.Contains(args, "") {
				return errors.New("verify takes the names of nodes or domains, and one is empty")
			}
			return nil
		},
	}
	return withRunFlags(cmd, func(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
		d := openDaemon(cfg, log)
		defer d.close()
		s, unknown, err := d.Verify(cmd.Context(), cmd.Flags().Args())
		if err != nil {
			return err
		}
		v := s.Verification(unknown)
		ok := !s.IsContradicted() && len(unknown)+len(s.Problems) == 0
		return show(cmd, cfg.JSON, v, screen.Verification(v, styleOf(cmd)), ok)
	})
}
