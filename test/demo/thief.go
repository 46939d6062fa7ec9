package main

import (
	"strings"

	"github.com/nodevouch/nodevouch/test/lab"
)

// askAsAThief files a CSR for a guest that runs, before that guest's own kubelet has started.
func askAsAThief(s *story, l *lab.Lab, daemon *lab.Nodevouch, node string) lab.Object {
	s.chapter("A thief with a stolen bootstrap credential asks to be " + node + ", before its kubelet does")
	request := lab.Client(node).Named("csr-thief")
	request.Token = l.OpenShiftToken(s)
	csr := l.File(s, request)
	daemon.Leaves(s, csr, "NoKubelet")
	return csr
}

func showThiefIsOut(s *story, csr lab.Object) {
	conditions := csr.Field(s, "status", "conditions")
	if !strings.Contains(conditions, `"type":"Denied"`) || csr.Approval(s).Type != "" {
		s.Fatalf("the thief's CSR has the conditions %s", conditions)
	}
	s.say("The thief stayed out: both keys were denied once, and only the real kubelet asked again.")
}
