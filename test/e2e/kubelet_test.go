package e2e

import (
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// A real kubelet shows that its Lease, UUID and CSRs are what the rules take them for.
func TestRealKubeletJoinsAndIsReinstalled(t *testing.T) {
	t.Parallel()
	s := &scene{T: t, net: shared.Main}
	const name = "real-kubelet"
	guest := shared.Guest(s, "real_kubelet", name, lab.KubeadmToken)
	defer func() {
		if t.Failed() {
			t.Log(guest.Console())
		}
	}()
	approvalOf := func(kind, evidence string) lab.Line {
		return s.daemon.Await(s, kind+" approval: "+evidence, func(l lab.Line) bool {
			return l.Node == name && l.Kind == kind && strings.HasPrefix(l.Msg, "approved") && strings.Contains(l.Msg, evidence)
		})
	}
	serves := func() bool {
		node, ready := shared.ReadyNode(s, name)
		return ready && lab.ServesTLS(s, name, node.Status.Addresses[0].Address)
	}
	s.daemon = shared.Run(s, nil)
	guest.Start(s)
	approvalOf("client", "from its lease; it has no node yet")
	approvalOf("serving", "is from its lease")
	lab.Eventually(s, "the Node to be Ready and to serve TLS", serves)

	parked := s.refuses(lab.Client(name), "Superseded")
	guest.Stop(s)
	guest.Start(s)
	if line := approvalOf("client", "its node has gone silent"); line.CSR == parked.Name {
		t.Fatal("the parked CSR won")
	}
	lab.Eventually(s, "the kubelet to serve TLS again", serves)
	s.equal(parked.Field(s, "status", "conditions"), "null")
}
