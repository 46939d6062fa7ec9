package service

import (
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestOneServiceForClustersThatComeLater(t *testing.T) {
	s := newScene(t, "labs", "alice")
	const glob, first = "~/.kcli/clusters/*/auth/kubeconfig", ".kcli/clusters/first/auth/kubeconfig"
	// Not even ~/.kcli exists yet.
	s.run(s.command("/opt/nodevouch", "--clusters '"+glob+"' --report-dir /var/log/nodevouch/labs"))
	pid := s.property("MainPID")
	s.awaitStatus("no kubeconfig matches /home/alice/.kcli")

	s.writeKubeconfig(first)
	s.approves()
	s.awaitStatus("first: 0 of 1 node joined")
	lab.Contains(s, s.journal("LAB=first NODE=" + s.node())[0].Message, "lab=first")
	lab.Contains(s, s.run("ls /var/log/nodevouch/labs/first"), "audit.jsonl")
	words := func(script string) string { return strings.Join(strings.Fields(s.run(script)), " ") }
	// The guest has no D-Bus, so only root can ask systemd for a state.
	lab.Contains(s, words("sudo nodevouch service list"), "labs active /home/alice/.kcli/clusters/*/auth/kubeconfig")
	lab.Contains(s, words("nodevouch status --cluster first"), "Cluster: first, context lab", s.node())
	lab.Contains(s, words("sudo nodevouch status --clusters '"+glob+"' --network labs --libvirt "+libvirt),
		"first needs attention 0 of 1")

	s.run("rm -r .kcli")
	s.await("the cluster to be dropped", func() bool {
		return strings.HasPrefix(s.property("StatusText"), "no kubeconfig")
	})
	s.writeKubeconfig(first)
	s.approves()
	lab.Equal(s, s.property("MainPID"), pid)
}
