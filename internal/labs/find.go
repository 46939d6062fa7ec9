// Package labs serves every cluster whose kubeconfig matches a pattern. It is one more loop around
// package daemon: a [Group] starts a daemon for each cluster that comes, and stops it when that goes.
//
// The daemons share one read of libvirt and the files, and tell each other which guests are their Nodes.
package labs

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
)

const (
	// maxLabs is far more than fit a hypervisor. It keeps a pattern that is too wide from using up the memory.
	maxLabs = 100
	// maxNameLength is that of a directory's name.
	maxNameLength = 255
)

// Lab is a kubeconfig that a pattern matches.
type Lab struct {
	// Name is printable text that can name a directory, unless the lab is skipped.
	Name       string
	Kubeconfig string
	// Skipped says why it must not be served, or is nil.
	Skipped error
}

// Find returns the labs by name. No two that are not skipped have the same name.
func Find(globs []string) []Lab {
	var found []Lab
	seen, named := map[string]bool{}, map[string]string{}
	for _, glob := range globs {
		paths, _ := filepath.Glob(glob)
		for _, path := range paths {
			name, isHidden := nameOf(glob, path)
			if isHidden || seen[path] {
				continue
			}
			seen[path] = true
			lab := Lab{Name: name, Kubeconfig: path}
			lab.Skipped = cmp.Or(cluster.CheckOwners(path), lab.checkName(named))
			if lab.Skipped == nil {
				named[name] = path
			}
			found = append(found, lab)
		}
	}
	slices.SortStableFunc(found, func(a, b Lab) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// checkName is given the kubeconfig of each lab that has been accepted so far, by its name.
func (l Lab) checkName(named map[string]string) error {
	skip := func(why, fix string) error {
		return inventory.Problem{Found: fmt.Sprintf("the kubeconfig %s is skipped, since %s", l.Kubeconfig, why), Fix: fix}
	}
	switch {
	case !isValidName(l.Name):
		return skip(fmt.Sprintf("%q cannot name a cluster", l.Name), "rename it, with at most 255 bytes of plain text")
	case named[l.Name] != "":
		return skip(named[l.Name]+" has the name "+l.Name+" already", "rename one of the two")
	case len(named) >= maxLabs:
		return skip(fmt.Sprintf("at most %d clusters are served", maxLabs), "narrow the pattern of --clusters")
	}
	return nil
}

func isValidName(name string) bool {
	isText := utf8.ValidString(name) && inventory.Printable(name) == name
	isFileName := strings.Trim(name, ".") != "" && !strings.Contains(name, "/") && len(name) <= maxNameLength
	return isText && isFileName
}

var escaped = regexp.MustCompile(`(?s)\\(.)`)

// literal returns the text that a pattern with no wildcard matches.
func literal(pattern string) string { return escaped.ReplaceAllString(pattern, "$1") }

// nameOf joins with hyphens what the wildcards matched in each part of a path. As in a
// shell, a wildcard does not match the dot that starts a hidden file's name.
func nameOf(glob, path string) (name string, isHidden bool) {
	var matched []string
	parts := strings.Split(path, "/")
	for i, pattern := range strings.Split(glob, "/") {
		start, end := config.Wildcards(pattern)
		if end == 0 {
			continue
		}
		isHidden = isHidden || start == 0 && strings.HasPrefix(parts[i], ".")
		middle := strings.TrimSuffix(strings.TrimPrefix(parts[i], literal(pattern[:start])), literal(pattern[end:]))
		matched = append(matched, cmp.Or(middle, parts[i]))
	}
	return strings.Join(matched, "-"), isHidden
}

// Pick returns the lab with that name or, if the name is empty, the only one.
func Pick(globs []string, name string) (Lab, error) {
	found := Find(globs)
	candidates := slices.DeleteFunc(slices.Clone(found), func(l Lab) bool { return name != "" && l.Name != name })
	usable := slices.DeleteFunc(slices.Clone(candidates), func(l Lab) bool { return l.Skipped != nil })
	switch {
	case len(usable) == 1:
		return usable[0], nil
	case len(usable) > 1:
		return Lab{}, fmt.Errorf("there are several clusters; choose one of %s with --cluster NAME", namesOf(usable))
	case len(candidates) > 0:
		return Lab{}, errors.New(candidates[0].Problem().WithFix())
	case len(found) > 0:
		return Lab{}, fmt.Errorf("there is no cluster %s; --clusters finds %s", name, namesOf(found))
	}
	return Lab{}, NoMatch(globs)
}

// Expect returns the lab that will have that name once its kubeconfig is there. That can be told
// only if there is one pattern, whose only wildcard is one *.
func Expect(globs []string, name string) (_ Lab, isKnown bool) {
	if len(globs) != 1 || !isValidName(name) {
		return Lab{}, false
	}
	start, end := config.Wildcards(globs[0])
	path := literal(globs[0][:start]) + name + literal(globs[0][end:])
	return Lab{Name: name, Kubeconfig: path}, globs[0][start:end] == "*"
}

// NoMatch is the problem of patterns that match nothing.
func NoMatch(globs []string) inventory.Problem {
	return inventory.Problem{Found: "no kubeconfig matches " + strings.Join(globs, " or ") + " yet"}
}

// Problem says why a lab is skipped, and what would mend that.
func (l Lab) Problem() inventory.Problem {
	p, _ := errors.AsType[inventory.Problem](l.Skipped)
	return p
}

func namesOf(labs []Lab) string {
	var names []string
	for _, l := range labs {
		names = append(names, l.Name)
	}
	return strings.Join(slices.Compact(names), ", ")
}
