package proof

import (
	"strings"
	"testing"
)

func TestTheOldNodeOfARenamedGuestIsLeftOver(t *testing.T) {
	for _, isReserved := range []bool{true, false} {
		s := newScene()
		if !isReserved {
			s.namedByLease()
		}
		s.LiveNode("renamed", s.guest.UUID, home)
		s.node = &s.Cluster.Nodes[0]
		s.shows(home, ca.Issue("renamed"))
		if got := s.decide(); got.Status != Contradicted || strings.Contains(got.Fix, "delete") {
			t.Errorf("a live Node whose guest has another's key is %+v", got)
		}
		s.node.Alive = false
		want := Result{
			Status:  Unproven,
			Message: "it is silent, and domain vm_worker now runs the live Node renamed, so it is left over",
			Fix:     "run: kubectl delete node worker",
			Command: "kubectl delete node worker",
		}
		if got := s.decide(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
