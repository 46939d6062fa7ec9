package inventory

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// onlyFlag is also the source of a problem with that flag.
const onlyFlag = "--only"

// Exclusion says why a machine is not one of the cluster's hosts. It is zero for one that is.
type Exclusion struct {
	Why string
	// Flag and Value, if set, would bring it in.
	Flag, Value string
	// Fix, if set, says what to do where no flag should bring it in.
	Fix string
}

func exclusionOf(h *Host, scope scope, opts Options) Exclusion {
	switch {
	case h.otherCluster != "":
		return Exclusion{Why: "its BareMetalHost belongs to the cluster " + h.otherCluster}
	case h.isDomain() && len(h.nics) == 0 && h.Unread != "":
		return Exclusion{Why: h.Unread}
	case h.isDomain() && len(h.Networks) == 0 && !scope.everyNetwork:
		return Exclusion{Why: "it is on no network"}
	case h.isDomain() && !slices.ContainsFunc(h.nics, scope.hasNIC):
		return onAnotherNetwork(h, scope, opts)
	case len(opts.Exclude) > 0 && matchesAny(opts.Exclude, h.namesForPatterns()):
		return Exclusion{Why: "--exclude leaves it out", Fix: "if it is a node of this cluster, change --exclude"}
	case len(opts.Only) > 0 && !matchesAny(opts.Only, h.namesForPatterns()):
		return Exclusion{Why: "--only leaves it out", Flag: onlyFlag, Value: h.namesForPatterns()[0]}
	}
	return Exclusion{}
}

// onAnotherNetwork never offers to add a network to the cluster's, since that would let in all of another lab's guests.
func onAnotherNetwork(h *Host, scope scope, opts Options) Exclusion {
	e := Exclusion{Why: "it is on another network (" + strings.Join(h.Networks, ", ") + ")"}
	switch {
	case len(scope.names) > 0:
		e.Fix = "it probably belongs to another cluster, so check the kubeconfig and its context; " +
			"if it is this cluster's, put it on network " + strings.Join(scope.names, " or ")
	case opts.IsOneOfSeveral():
		e.Fix = "if it belongs to this cluster, " + serveByItself("add --network "+ShellWord(first(h.Networks)))
	default:
		e.Flag, e.Value = "--network", first(h.Networks)
	}
	return e
}

// unmatchedOnly has a problem if --only leaves no host, or else one for each pattern that matches no machine.
func (set *hostSet) unmatchedOnly(patterns []string) (problems []Problem) {
	isLeftOut := func(h *Host) bool { return h.Excluded.Flag == onlyFlag }
	if len(set.inScope) == 0 && slices.ContainsFunc(set.all, isLeftOut) {
		return []Problem{{Kind: Unmatched, Source: onlyFlag, Found: "--only leaves out every host"}}
	}
	for _, pattern := range patterns {
		matches := func(h *Host) bool { return matchesAny([]string{pattern}, h.namesForPatterns()) }
		if !slices.ContainsFunc(set.all, matches) {
			found := fmt.Sprintf("--only %q matches no host", pattern)
			problems = append(problems, Problem{Kind: Unmatched, Source: onlyFlag, Found: found})
		}
	}
	return problems
}

// UnmatchedOnly returns the problems of an --only that matches nothing.
func (inv *Inventory) UnmatchedOnly() []Problem {
	return filter(inv.problems, func(p Problem) bool { return p.Kind == Unmatched && p.Source == onlyFlag })
}

// namesForPatterns are those by which --only and --exclude know the host.
func (h *Host) namesForPatterns() []string {
	switch {
	case h.isDomain():
		return []string{h.Domain}
	case len(h.givenLabels) == 0:
		return append([]string{h.label}, h.leaseLabels...)
	}
	names := slices.Concat(h.MACs, h.givenLabels)
	for _, label := range h.givenLabels {
		names = append(names, ShortName(label))
	}
	return names
}

func matchesAny(patterns, names []string) bool {
	for _, pattern := range patterns {
		for _, name := range names {
			if ok, _ := path.Match(pattern, name); ok {
				return true
			}
		}
	}
	return false
}
