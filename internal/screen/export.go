package screen

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Exports are the hosts in the formats of other programs, by the name that -o takes.
var Exports = map[string]func(snapshot.Snapshot) string{
	"hosts":      hostsFile,
	"ssh-config": sshConfig,
	"ansible":    ansibleInventory,
}

// plainName has no character that any of the formats gives a meaning. They cannot
// quote one, so a name that has one is left out.
var plainName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// exported is a host that has an address, with the names that are only its own.
type exported struct {
	snapshot.Host
	// aliases are its host names, and then its domain's.
	aliases []string
}

func export(s snapshot.Snapshot) (hosts []exported) {
	uses := map[string]int{}
	for _, h := range s.Hosts {
		aliases := lo.UniqBy(append(slices.Clone(h.Names), h.Domain), strings.ToLower)
		for _, alias := range aliases {
			uses[strings.ToLower(alias)]++
		}
		if len(h.Addresses) > 0 {
			hosts = append(hosts, exported{h, aliases})
		}
	}
	for i, h := range hosts {
		hosts[i].aliases = slices.DeleteFunc(h.aliases, func(alias string) bool {
			return !plainName.MatchString(alias) || uses[strings.ToLower(alias)] > 1
		})
	}
	return hosts
}

func hostsFile(s snapshot.Snapshot) string {
	var out strings.Builder
	for _, h := range export(s) {
		for _, address := range h.Addresses {
			if len(h.aliases) > 0 {
				fmt.Fprintf(&out, "%s\t%s\n", address, strings.Join(h.aliases, " "))
			}
		}
	}
	return out.String()
}

func sshConfig(s snapshot.Snapshot) string {
	var out strings.Builder
	for _, h := range export(s) {
		if len(h.aliases) > 0 {
			fmt.Fprintf(&out, "Host %s\n  HostName %s\n", strings.Join(h.aliases, " "), h.BestAddress())
		}
	}
	return out.String()
}

func ansibleInventory(s snapshot.Snapshot) string {
	const group = "nodevouch"
	var out strings.Builder
	out.WriteString("[" + group + "]\n")
	for _, h := range export(s) {
		// A host with the name of a group would be taken for that group.
		name := lo.FirstOr(lo.Without(h.aliases, "all", "ungrouped", group), h.BestAddress())
		fmt.Fprintf(&out, "%s ansible_host=%s\n", name, h.BestAddress())
	}
	return out.String()
}
