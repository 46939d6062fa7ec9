package screen

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestExportsHaveOnlyPlainNamesOfOneHost(t *testing.T) {
	l := fixture.New()
	l.VM("lab_0", fixture.Home).Reserve("master-0", "192.0.2.10").Lease("", "2001:db8::a")
	l.VM("ci_0", fixture.Other).Reserve("master-0", "198.51.100.10")
	l.VM("* {{x}}\n", fixture.Home).Lease("a\n ProxyCommand id", "192.0.2.11")
	l.VM("lab_2", fixture.Home).Lease("bank.example.com", "192.0.2.12")
	l.VM("lab_3", fixture.Home).Lease("all", "192.0.2.13")
	l.VM("lab_4", fixture.Home).Lease("localhost", "192.0.2.14")
	l.VM("no-address", fixture.Home)
	l.Options.EveryNetwork = true
	s := snapshot.Build(snapshot.Input{Inventory: l.Join()})
	for format, want := range map[string]string{
		"hosts": `198.51.100.10	master-0.other.test ci_0
2001:db8::a	master-0.home.test lab_0
192.0.2.10	master-0.home.test lab_0
192.0.2.12	bank bank.home.test lab_2
192.0.2.13	all all.home.test lab_3
192.0.2.14	lab_4
`,
		"ansible": `[nodevouch]
192.0.2.11 ansible_host=192.0.2.11
master-0.other.test ansible_host=198.51.100.10
master-0.home.test ansible_host=192.0.2.10
bank ansible_host=192.0.2.12
all.home.test ansible_host=192.0.2.13
lab_4 ansible_host=192.0.2.14
`,
	} {
		if diff := cmp.Diff(want, Exports[format](s)); diff != "" {
			t.Errorf("%s: %s", format, diff)
		}
	}
	if _, err := s.AddressOf("master-0"); err == nil || !strings.Contains(err.Error(), "ci_0 and of domain lab_0") {
		t.Errorf("got %v for a name of two hosts", err)
	}
}
