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
	s.Options.ReadsApprovedEntries, s.Options.Lab = true, "lab"
	const command = "nodevouch approve worker-1 --domain lab_worker_1 --cluster lab"
	v := s.judge()
	if !strings.Contains(v.Fix, "add --host 'lab_worker_*=worker-*'") || !strings.HasSuffix(v.Fix, "run: "+command) {
		t.Errorf("got %+v", v)
	}
	s.Options.Lab = "my lab"
	if v := s.judge(); strings.Contains(v.Fix, "--host") || !strings.HasSuffix(v.Fix, "--cluster 'my lab'") {
		t.Errorf("the pattern is not that cluster's own, but got %+v", v)
	}
	s.State("lab_worker_*=worker-*")
	if v := s.judge(); !v.Approves() {
		t.Errorf("with the pattern, got %+v", v)
	}
}

func TestATieAmongSeveralClustersIsNotEndedWithOnly(t *testing.T) {
	for lab, offersOnly := range map[string]bool{"": true, "lab": false} {
		s := newScene(Client)
		s.Records.Domains, s.Network(home).Reservations, s.Network(home).Leases = nil, nil, nil
		s.VM("a_", home).Reserve("worker-1", "192.0.2.21")
		s.VM("b_", home).Reserve("worker-1", "192.0.2.22")
		s.Options.Lab = lab
		if v := s.judge(); v.Reason != AmbiguousName || strings.Contains(v.Fix, "--only") != offersOnly {
			t.Errorf("in the lab %q, got %+v", lab, v)
		}
	}
}
