package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/labs"
	"github.com/nodevouch/nodevouch/internal/service"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// completionTimeout is how long a Tab waits. What has answered by then is offered.
const completionTimeout = 1500 * time.Millisecond

// nameSource finds words to offer. It may hang, and reports no error.
type nameSource func(context.Context, *cobra.Command) []string

// addCompletions gives a command and all below it the names that their arguments and flags take.
func addCompletions(cmd *cobra.Command) {
	nodes := completeFrom(hostNames, nodeNames)
	machines := completeFrom(hostNames, domainNames, nodeNames)
	services := completeFrom(serviceNames)
	formats := []string{"table", "json"}
	if cmd.Name() == "hosts" {
		formats = append(formats, "hosts", "ssh-config", "ansible")
	}
	for name, complete := range map[string]cobra.CompletionFunc{
		"node":      machines,
		"domain":    completeFrom(domainNames),
		"cluster":   completeFrom(clusterNames),
		serviceFlag: services,
		"output":    cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp),
	} {
		// This fails only for a command that lacks the flag.
		_ = cmd.RegisterFlagCompletionFunc(name, complete)
	}
	switch cmd.Name() {
	case "explain", "ip":
		cmd.ValidArgsFunction = firstArgument(machines)
	case "verify":
		cmd.ValidArgsFunction = machines
	case "approve":
		cmd.ValidArgsFunction = firstArgument(nodes)
	case "install", "uninstall":
		cmd.ValidArgsFunction = firstArgument(services)
	}
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}

func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// plainName has nothing that a shell or its completion script would act on. Guests choose their names.
var plainName = regexp.MustCompile(`^\w[\w.:@+-]*$`)

// completeFrom asks all sources at the same time.
func completeFrom(sources ...nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		dropRepeatedValues(cmd.Flags())
		answers := make(chan []string, len(sources))
		for _, source := range sources {
			go func() { answers <- source(ctx, cmd) }()
		}
		var names []string
		for range sources {
			select {
			case found := <-answers:
				names = append(names, found...)
			case <-ctx.Done():
			}
		}
		names = lo.Filter(names, func(name string, _ int) bool {
			return strings.HasPrefix(name, typed) && plainName.MatchString(name)
		})
		slices.Sort(names)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

// dropRepeatedValues undoes that cobra parses the flags twice for a completion.
func dropRepeatedValues(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if list, isList := flag.Value.(pflag.SliceValue); isList && flag.Changed {
			_ = list.Replace(lo.Uniq(list.GetSlice()))
		}
	})
}

func serviceNames(context.Context, *cobra.Command) []string {
	return lo.Map(service.Names(), func(name service.Name, _ int) string { return string(name) })
}

func clusterNames(_ context.Context, cmd *cobra.Command) (names []string) {
	cfg, _ := settingsForCompletion(cmd, false)
	if len(cfg.Clusters) == 0 {
		return service.ClusterNames()
	}
	for _, lab := range labs.Find(cfg.Clusters) {
		if lab.Skipped == nil {
			names = append(names, lab.Name)
		}
	}
	return names
}

func domainNames(ctx context.Context, cmd *cobra.Command) []string {
	return lo.Map(listHostsQuietly(ctx, cmd), func(h snapshot.Host, _ int) string { return h.Domain })
}

func hostNames(ctx context.Context, cmd *cobra.Command) []string {
	return lo.Map(listHostsQuietly(ctx, cmd), func(h snapshot.Host, _ int) string { return h.Name })
}

func listHostsQuietly(ctx context.Context, cmd *cobra.Command) []snapshot.Host {
	cfg, err := settingsForCompletion(cmd, false)
	if err != nil {
		return nil
	}
	cfg.Clusters = nil
	d := openDaemon(cfg, silentLog())
	defer d.close()
	s, _ := d.Hosts(ctx)
	return s.Hosts
}

// nodeNames has the Nodes, and the names that pending CSRs ask for.
func nodeNames(ctx context.Context, cmd *cobra.Command) (names []string) {
	cfg, err := settingsForCompletion(cmd, true)
	if err != nil {
		return nil
	}
	// The other clusters have no names to offer, and are not waited for.
	cfg.Clusters = nil
	d := openDaemon(cfg, newLogger(cfg, silentLog().Out))
	defer d.close()
	_ = d.ShowHosts(ctx, func(s snapshot.Snapshot) bool {
		for _, n := range s.Nodes {
			names = append(names, n.Name)
		}
		for _, csr := range s.CSRs {
			names = append(names, csr.Node)
		}
		return false
	})
	return names
}

// completing lets one source at a time read the settings, since that may set a flag.
var completing sync.Mutex

// settingsForCompletion are the command's own, but ask neither DNS nor the guests.
func settingsForCompletion(cmd *cobra.Command, needsCluster bool) (config.Config, error) {
	completing.Lock()
	defer completing.Unlock()
	cfg, err := readSettings(cmd)
	if err == nil && needsCluster {
		cfg, err = chooseCluster(cmd, cfg)
	}
	cfg.Probe.Resolver, cfg.Probe.Probe = false, false
	return cfg, err
}
