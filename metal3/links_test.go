package metal3_test

import (
	"testing"

	. "github.com/nodevouch/nodevouch/metal3"
)

func TestANodeIsLinkedOnlyIfAMachineNamesIt(t *testing.T) {
	machine := func(name, node string) Machine { return Machine{Namespace: "ns", Name: name, Node: node} }
	for name, c := range map[string]struct {
		in               Input
		annotation, want string
	}{
		"both":                 {Input{Machines: []Machine{machine("m", "n")}}, "ns/m", "ns/m"},
		"only the nodeRef":     {Input{Machines: []Machine{machine("m", "n")}}, "", "ns/m"},
		"an old annotation":    {Input{Machines: []Machine{machine("m", "n")}}, "ns/old", "ns/m"},
		"no nodeRef":           {Input{Machines: []Machine{machine("m", "")}}, "ns/m", ""},
		"another Node's":       {Input{Machines: []Machine{machine("m", "other")}}, "ns/m", ""},
		"the Machine is gone":  {Input{}, "ns/m", ""},
		"the annotated of two": {Input{Machines: []Machine{machine("a", "n"), machine("b", "n")}}, "ns/b", "ns/b"},
		"Cluster API":          {Input{}, "m", "m"},
		"Machines not read":    {Input{Apart: true}, "ns/m", "ns/m"},
	} {
		if got := LinkedMachines(c.in, map[string]string{"n": c.annotation})["n"]; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
