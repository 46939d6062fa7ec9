package main

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/service"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// approval is what the command line of approve says.
type approval struct {
	domain, mac string
	addresses   []string
	forget      bool
}

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve NODE --domain DOMAIN|--mac MAC",
		Short: "Say which machine a node is, and let it in",
		Long: `Say that a domain or a physical machine is this node, and approve the node's
pending CSRs if they pass every usual check. It exits 1, with the reason, if one
must still wait.

What you say is kept in the cluster. A running nodevouch takes it up within
seconds, for the node's later CSRs. It ends with the domain, or with --forget.

Without a host, it lists the running ones that have no node.`,
		Example: `  nodevouch approve worker-3 --domain lab_worker_3
  nodevouch approve edge-1 --mac 52:54:00:12:34:56 --address 192.0.2.80
  nodevouch approve worker-3 --forget`,
		Args: cobra.MaximumNArgs(1),
	}
	var a approval
	cmd.Flags().StringVar(&a.domain, "domain", "", "the name or UUID of the node's libvirt `DOMAIN`")
	cmd.Flags().StringVar(&a.mac, "mac", "", "a `MAC` of the node's machine")
	cmd.Flags().StringSliceVar(&a.addresses, "address", nil, "a static `IP` address of the node (repeatable)")
	cmd.Flags().BoolVar(&a.forget, "forget", false, "take back what was said of the node; its certificates stay valid")
	withRunFlags(cmd, func(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
		err := a.run(cmd, cfg, log)
		if errors.Is(err, errLogged) || errors.As(err, &usageError{}) {
			return err
		}
		// A fix in a service's log cannot name that service.
		names := service.Names()
		if err != nil && len(names) > 0 && cfg.Hosts.Service+cfg.Kubeconfig == "" {
			err = fmt.Errorf("%w\nto use the cluster and the settings of a service, add --service %s",
				err, lo.Ternary(len(names) == 1, names[0], "NAME"))
		}
		return failed(cmd, err)
	})
	cmd.MarkFlagsMutuallyExclusive("domain", "mac")
	cmd.Flags().Lookup("dry-run").Hidden = false
	return cmd
}

func (a *approval) run(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
	node := cmd.Flags().Arg(0)
	hasHost := cmd.Flags().Changed("domain") || cmd.Flags().Changed("mac")
	switch {
	case node == "" && (hasHost || a.forget):
		return usageError{errors.New("approve needs the node's name, as in: nodevouch approve worker-3 --domain DOMAIN")}
	case a.forget:
		return forget(cmd, cfg, log, node)
	case node == "":
		return listCandidates(cmd, cfg, log, "NODE")
	}
	asked, err := a.manualEntry(node)
	if err != nil {
		return usageError{err}
	}
	if hasHost {
		return storeAndApprove(cmd, cfg, log, asked)
	}
	if err := listCandidates(cmd, cfg, log, node); err != nil {
		return err
	}
	return usageError{errors.New("nothing was approved: say which host " + node + " is with --domain or --mac")}
}

func (a *approval) manualEntry(node string) (inventory.ApprovedEntry, error) {
	s := inventory.ApprovedEntry{Node: node, Domain: a.domain, MAC: inventory.CanonicalMAC(a.mac)}
	if a.mac != "" && s.MAC == "" {
		return s, fmt.Errorf("--mac: %q is not a MAC, such as 52:54:00:12:34:56", a.mac)
	}
	for _, text := range a.addresses {
		addr, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil {
			return s, fmt.Errorf("--address: %q is not an IP address", text)
		}
		s.Addrs = append(s.Addrs, addr.Unmap())
	}
	return s, s.Check()
}

func listCandidates(cmd *cobra.Command, cfg config.Config, log *logrus.Logger, node string) error {
	d := openDaemon(cfg, log)
	defer d.close()
	found, err := d.Candidates(cmd.Context(), node)
	if err != nil {
		return err
	}
	return show(cmd, cfg.JSON, found, screen.Candidates(found), true)
}

func forget(cmd *cobra.Command, cfg config.Config, log *logrus.Logger, node string) error {
	d := openDaemon(cfg, log)
	defer d.close()
	err := d.ForgetEntry(cmd.Context(), node)
	switch {
	case err != nil:
		return err
	case cfg.JSON:
		// The exit status is the whole result.
	case cfg.DryRun:
		cmd.Printf("Dry run, so %s is not forgotten.\n", inventory.Printable(node))
	default:
		cmd.Printf("Forgot %s. Certificates that it already has stay valid.\n", inventory.Printable(node))
	}
	return nil
}

func storeAndApprove(cmd *cobra.Command, cfg config.Config, log *logrus.Logger, asked inventory.ApprovedEntry) error {
	storing := openDaemon(cfg, log)
	entry, before, err := storing.StoreEntry(cmd.Context(), asked)
	storing.close()
	if err != nil {
		return err
	}
	if cfg.DryRun {
		cfg.Hosts.ApprovedEntries = []inventory.ApprovedEntry{entry}
	}
	// The port and the report are the service's, and so is the writing of addresses.
	cfg.Approve, cfg.PatchAddresses = true, false
	// The result tells what the log would.
	if cfg.LogLevel == logrus.InfoLevel {
		log.SetLevel(logrus.ErrorLevel)
	}
	d := openDaemon(cfg, log)
	defer d.close()
	if err := d.openOutputs(auditLogsOf(cmd, cfg)); err != nil {
		log.Error("this approval is not audited: " + err.Error())
	}
	d.OnSettling = func(cause string) { cmd.PrintErrf("Waiting: %s.\n", inventory.Printable(cause)) }
	s, err := d.OnceForNode(cmd.Context(), asked.Node)
	if err != nil {
		return err
	}
	decided := slices.DeleteFunc(before, func(name string) bool {
		return slices.ContainsFunc(s.CSRs, func(c snapshot.CSR) bool { return c.Name == name })
	})
	text := screen.Approval(entry.String(), cfg.DryRun, s, decided)
	return show(cmd, cfg.JSON, s, text, len(s.Problems) == 0 && !mustWait(s.CSRs, len(decided) > 0))
}

// mustWait passes over a CSR that the node has outlived, if another of the node's has passed.
func mustWait(csrs []snapshot.CSR, somePassed bool) bool {
	hasPassed := func(c snapshot.CSR) bool { return c.Verdict == snapshot.Approved || c.Verdict == snapshot.WouldApprove }
	somePassed = somePassed || slices.ContainsFunc(csrs, hasPassed)
	return slices.ContainsFunc(csrs, func(c snapshot.CSR) bool {
		isOutlived := c.Superseded() || c.Verdict == snapshot.Denied || c.Reason == string(approver.Abandoned)
		return !hasPassed(c) && (!somePassed || !isOutlived)
	})
}
