package snapshot

import (
	"encoding/json"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestJSONFieldsAndEmptyLists(t *testing.T) {
	l := fixture.New()
	l.VM("a_", fixture.Home)
	got, err := json.Marshal(Build(Input{Inventory: l.Join(), Records: []inventory.Records{{Kind: inventory.LeaseFile}}}))
	want := `{"version":1,"hosts":[{"name":"","names":[],"namesFrom":{},"domain":"a_",` +
		`"uuid":"abcdef00-0000-4000-8000-000000000001",` +
		`"state":"running","networks":["home"],"macs":["52:54:00:ab:00:01"],"addresses":[],"setAside":[],` +
		`"addressesFrom":{},"source":"libvirt","leased":false}],"csrs":[],"problems":[],` +
		`"cluster":"","networks":["home"],"nodes":[],"decided":[],"others":[]}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestALeaseDoesNotShowAPhysicalMachineToRun(t *testing.T) {
	if got := (HostStatus{Progress: &Progress{Stage: StageLeased}}).Sentence(fixture.Now); got != "holding a DHCP lease" {
		t.Errorf("got %q", got)
	}
}
