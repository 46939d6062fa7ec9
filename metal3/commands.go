package metal3

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// kubectl returns a command in which each of the words is one argument, whatever it holds.
func kubectl(words ...string) string {
	command := "kubectl"
	for _, word := range words {
		command += " " + inventory.ShellWord(word)
	}
	return command
}

// inTurn joins commands so that each runs only if those before it have succeeded.
func inTurn(commands ...string) string {
	return strings.Join(slices.DeleteFunc(commands, func(command string) bool { return command == "" }), " && ")
}

// resourceNames are spelt out, since Cluster API has Machines too.
var resourceNames = map[string]string{
	KindMachine:       "machines.machine.openshift.io",
	KindBareMetalHost: "baremetalhosts.metal3.io",
}

func patchStatusCommand(ref Ref, patchType, patch string) string {
	return kubectl("-n", ref.Namespace, "patch", resourceNames[ref.Kind], ref.Name,
		"--subresource=status", "--type="+patchType, "-p", patch)
}

func deleteHardwareDataCommand(host Ref) string {
	return kubectl("-n", host.Namespace, "delete", "hardwaredata.metal3.io", host.Name)
}

// removeCommand returns the command that takes addresses out of an object. It is empty if the object has none of them.
func (x *index) removeCommand(ref Ref, addrs []netip.Addr) string {
	if b, found := x.bareMetalHosts[ref]; found {
		return x.removeFromBareMetalHost(*b, addrs)
	}
	if m, found := x.machines[ref]; found {
		return removeFromMachine(*m, addrs)
	}
	return ""
}

// removeFromBareMetalHost keeps each NIC's other fields. The patch fails if the NICs have changed places since.
func (x *index) removeFromBareMetalHost(b BareMetalHost, addrs []netip.Addr) string {
	var operations []string
	for i, n := range b.NICs {
		if slices.Contains(addrs, parseIP(n.IP)) {
			path := fmt.Sprintf("/status/hardware/nics/%d/ip", i)
			operations = append(operations,
				fmt.Sprintf(`{"op":"test","path":%q,"value":%q}`, path, n.IP), fmt.Sprintf(`{"op":"remove","path":%q}`, path))
		}
	}
	if len(operations) == 0 {
		return ""
	}
	patch := patchStatusCommand(b.Ref(), "json", "["+strings.Join(operations, ",")+"]")
	if x.isOverwritten(b) {
		return inTurn(deleteHardwareDataCommand(b.Ref()), patch)
	}
	return patch
}

func removeFromMachine(m Machine, addrs []netip.Addr) string {
	isUnwanted := func(e MachineAddress) bool { return isIP(e) && slices.Contains(addrs, parseIP(e.Address)) }
	if !slices.ContainsFunc(m.Addresses, isUnwanted) {
		return ""
	}
	kept := slices.DeleteFunc(slices.Clone(m.Addresses), func(e MachineAddress) bool {
		return isUnwanted(e) || e.Address == ""
	})
	// A list of pairs of strings always encodes.
	list, _ := json.Marshal(kept)
	return patchStatusCommand(m.Ref(), "merge", `{"status":{"addresses":`+string(list)+`}}`)
}
