package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/test/lab"
)

type address struct {
	Type    string `json:"type"`
	Address string `json:"address"`
}

func decode[V any](s *scene, object lab.Object, path ...string) (value V) {
	s.Helper()
	if err := json.Unmarshal([]byte(object.Field(s, path...)), &value); err != nil {
		s.Fatal(err)
	}
	return value
}

// master is an OpenShift control-plane machine: three objects with three names.
type master struct {
	host, machine, node lab.Object
}

// actuate does what the bare-metal actuator does on each pass: it replaces the
// Machine's addresses with what the BareMetalHost has, empty IPs too.
func (s *scene) actuate(m master) {
	hardware := decode[struct {
		Hostname string
		NICs     []struct{ IP string }
	}](s, m.host, "status", "hardware")
	addresses := []address{}
	for _, nic := range hardware.NICs {
		if nic.IP != "" || shared.TakesEmptyStrings() {
			addresses = append(addresses, address{"InternalIP", nic.IP})
		}
	}
	if hardware.Hostname != "" {
		addresses = append(addresses, address{"Hostname", hardware.Hostname}, address{"InternalDNS", hardware.Hostname})
	}
	text, _ := json.Marshal(addresses)
	m.machine.PatchStatus(s, "actuator", fmt.Sprintf("{addresses: %s}", text))
}

// controllers stands in for OpenShift's node linker and bare-metal actuator, and for the
// baremetal-operator. They act only when a test calls reconcile.
type controllers struct {
	*scene
	// masters may lack a host or a Node, and a Node may be deleted and made again.
	masters []master
	// readiness is the node linker's cache. It goes by name, and outlasts a Node's deletion.
	readiness map[string]bool
	// seen has the version in which the node linker last saw each object.
	seen map[lab.Object]string
	// actuatorIsLate keeps the actuator from acting.
	actuatorIsLate bool
}

func (s *scene) controllers(masters ...master) *controllers {
	c := &controllers{scene: s, masters: masters}
	c.restart()
	return c
}

// restart makes the node linker forget its cache, and look at every object again.
func (c *controllers) restart() {
	c.readiness, c.seen = map[string]bool{}, map[lab.Object]string{}
}

// reconcile lets the controllers act until no Node or Machine changes.
func (c *controllers) reconcile() {
	for changed := true; changed; {
		changed = false
		for _, m := range c.masters {
			if m.host.Name != "" && !c.actuatorIsLate {
				c.copyHardwareData(m.host)
				c.actuate(m)
				c.copyProviderID(m.machine)
			}
		}
		for _, node := range c.nodes() {
			if c.hasChanged(node) {
				changed = true
				c.link(node)
			}
		}
		for _, machine := range c.machines() {
			if !c.hasChanged(machine) {
				continue
			}
			changed = true
			if node, found := c.match(machine, c.nodes()); found {
				c.link(node)
			}
		}
	}
}

func (c *controllers) nodes() (nodes []lab.Object) {
	for _, m := range c.masters {
		if m.node.Name != "" && m.node.Exists(c) {
			nodes = append(nodes, m.node)
		}
	}
	return nodes
}

func (c *controllers) machines() (machines []lab.Object) {
	for _, m := range c.masters {
		machines = append(machines, m.machine)
	}
	return machines
}

func (c *controllers) hasChanged(object lab.Object) bool {
	before := c.seen[object]
	c.seen[object] = object.Field(c, "metadata", "resourceVersion")
	return c.seen[object] != before
}

// copyHardwareData does what the baremetal-operator does while inspection is off.
func (c *controllers) copyHardwareData(host lab.Object) {
	data := shared.Object("HardwareData", host.Namespace, host.Name)
	if decode[string](c.scene, host, "spec", "inspectionMode") == "disabled" && data.Exists(c) {
		host.PatchStatus(c, "baremetal-operator", data.Field(c, "spec"))
	}
}

// copyProviderID does what the actuator does with the Node that a nodeRef names. The API server
// lets nobody change a providerID once it is set.
func (c *controllers) copyProviderID(machine lab.Object) {
	node := shared.Object("Node", "", c.nodeRef(machine))
	if node.Name != "" && node.Exists(c) && c.providerID(node) == "" && c.providerID(machine) != "" {
		node.Patch(c, fmt.Sprintf("spec: {providerID: %q}", c.providerID(machine)))
	}
}

// link does what the node linker does for a Node. It writes the annotation each time, but the
// nodeRef only if the Node's readiness is not as it has cached it.
func (c *controllers) link(node lab.Object) {
	machine, found := c.match(node, c.machines())
	if !found {
		return
	}
	ready := strings.Contains(node.Field(c, "status", "conditions"), `"status":"True"`)
	if cached, isCached := c.readiness[node.Name]; !isCached || cached != ready {
		machine.PatchStatus(c, "nodelink", fmt.Sprintf("{nodeRef: {kind: Node, name: %s}}", node.Name))
		c.readiness[node.Name] = ready
	}
	node.Patch(c, fmt.Sprintf("metadata: {annotations: {machine.openshift.io/machine: %s/%s}}",
		machine.Namespace, machine.Name))
}

// match finds a Node's Machine or a Machine's Node, as the node linker does: by the providerID, and
// else by the object's first InternalIP, as text. It gives up on two matches.
func (c *controllers) match(object lab.Object, others []lab.Object) (lab.Object, bool) {
	id, ips := c.providerID(object), c.internalIPs(object)
	matches := lo.Filter(others, func(other lab.Object, _ int) bool { return id != "" && c.providerID(other) == id })
	if len(matches) == 0 && len(ips) > 0 && ips[0] != "" {
		matches = lo.Filter(others, func(other lab.Object, _ int) bool {
			return slices.Contains(c.internalIPs(other), ips[0])
		})
	}
	return lo.FirstOrEmpty(matches), len(matches) == 1
}

func (s *scene) internalIPs(object lab.Object) (ips []string) {
	for _, a := range decode[[]address](s, object, "status", "addresses") {
		if a.Type == "InternalIP" {
			ips = append(ips, a.Address)
		}
	}
	return ips
}

func (s *scene) providerID(object lab.Object) string {
	return decode[string](s, object, "spec", "providerID")
}

func (s *scene) nodeRef(machine lab.Object) string {
	return decode[string](s, machine, "status", "nodeRef", "name")
}
