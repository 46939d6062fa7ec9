package report

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodevouch/nodevouch/internal/fixture"
)

func TestTables(t *testing.T) {
	l := fixture.New()
	l.VM("lab_worker_0", fixture.Home).Reserve("worker-0", "192.0.2.10").Lease("", "2001:db8::a")
	l.DNS("etcd-0.home.test", "192.0.2.10")
	l.VM("rude_", fixture.Home).Off().Lease("a\tb\x1b[2J", "192.0.2.11")
	s := NewSnapshot(l.Join(), []CSR{{Name: "csr\n\x1b\u202e", Kind: "client", Verdict: Pending, Reason: "Malformed"}}, nil)
	var got strings.Builder
	if s.WriteHosts(&got) != nil || s.WriteCSRs(&got) != nil {
		t.Fatal("cannot write")
	}
	want := `DOMAIN        STATE    NETWORK  MAC                ADDRESSES               NAME              FROM
lab_worker_0  running  home     52:54:00:ab:00:01  2001:db8::a,192.0.2.10  worker-0          reservation
                                                                           etcd-0.home.test  dns
rude_         off      home     52:54:00:ab:00:02  192.0.2.11              -                 -

Set aside:
  rude_: "a\tb\x1b[2J" (lease): it is not a valid host name
CSR              NODE  KIND    VERDICT  REASON
csr\n\x1b\u202e  -     client  pending  Malformed
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestJSONFieldsAndEmptyLists(t *testing.T) {
	l := fixture.New()
	l.VM("a_", fixture.Home)
	got, err := json.Marshal(NewSnapshot(l.Join(), nil, nil))
	want := `{"version":1,"hosts":[{"name":"","names":[],"namesFrom":{},"domain":"a_","uuid":"abcdef00-0000-4000-8000-000000000001",` +
		`"state":"running","networks":["home"],"macs":["52:54:00:ab:00:01"],"addresses":[],"setAside":[],` +
		`"addressesFrom":{},"source":"libvirt","leased":false}],"csrs":[],"problems":[],"cluster":"","networks":["home"],"nodes":[],"decided":[],"others":[]}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestALeaseDoesNotShowAPhysicalMachineToRun(t *testing.T) {
	if got := (Member{Progress: &Progress{Stage: StageLeased}}).Sentence(fixture.Now); got != "leased" {
		t.Errorf("got %q", got)
	}
}
