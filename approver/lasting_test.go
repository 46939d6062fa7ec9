package approver_test

import (
	"strings"
	"testing"

	. "github.com/nodevouch/nodevouch/approver"
)

func TestTheFixOffersThePatternThatLasts(t *testing.T) {
	s := newScene(Client)
	s.Records.Domains, s.Network(home).Reservations, s.Network(home).Leases = nil, nil, nil
	s.VM("lab_worker_1", home)
	s.Options.ReadsApprovedEntries, s.Options.Lab = true, "my lab"
	const command = "nodevouch approve worker-1 --domain lab_worker_1 --cluster 'my lab'"
	v := s.judge()
	if !strings.Contains(v.Fix, "add --host 'lab_worker_*=worker-*'") || !strings.HasSuffix(v.Fix, "run: "+command) {
		t.Errorf("got %+v", v)
	}
	s.State("lab_worker_*=worker-*")
	if v := s.judge(); !v.Approves() {
		t.Errorf("with the pattern, got %+v", v)
	}
}
