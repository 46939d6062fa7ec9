package main

import (
	"strings"

	"github.com/nodevouch/nodevouch/test/lab"
)

// askAsAThief files a CSR for a guest that runs, before that guest's own kubelet has started.
func askAsAThief(d *demo, l *lab.Lab, daemon *lab.Nodevouch, node string) lab.Object {
	d.heading("A thief with a stolen bootstrap credential asks to be " + node + ", before its kubelet does")
	request := lab.Client(node).Named("csr-thief")
	request.Token = l.OpenShiftToken(d)
	csr := l.File(d, request)
	daemon.Leaves(d, csr, "NoKubelet")
	return csr
}

func showThiefIsOut(d *demo, csr lab.Object) {
	conditions := csr.Field(d, "status", "conditions")
	if !strings.Contains(conditions, `"type":"Denied"`) || csr.Approval(d).Type != "" {
		d.Fatalf("the thief's CSR has the conditions %s", conditions)
	}
	d.say("The thief stayed out: both keys were denied once, and only the real kubelet asked again.")
}
