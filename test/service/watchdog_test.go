package service

import (
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestTheWatchdogRestartsOnlyAStuckService(t *testing.T) {
	stuck, away := newScene(t, "stuck", "alice"), newScene(t, "away", "bob")
	// This one starts first, so it has waited longer when the other is restarted.
	// No machine has its cluster's address.
	away.write("away", strings.Replace(read(t, shared.Kubeconfig), lab.APIURL, "https://"+shared.Main.IP(5)+":6443", 1))
	away.run(away.command("nodevouch", "--kubeconfig away"))
	pid := away.property("MainPID")
	stuck.writeKubeconfig("stuck")
	stuck.run(stuck.command("nodevouch", "--kubeconfig stuck"))
	stuck.approves()

	// A read of a pipe that nobody writes never ends.
	stuck.run("mv stuck saved; mkfifo stuck")
	stuck.await("a restart", func() bool { return stuck.property("NRestarts") != "0" })
	lab.Contains(stuck, stuck.root("journalctl -q -u "+stuck.unit+" _PID=1"), "Watchdog timeout")
	stuck.run("mv stuck pipe; mv saved stuck; : <>pipe")
	stuck.approves()

	lab.Equal(away, away.property("MainPID"), pid)
	away.writeKubeconfig("away")
	away.approves()
}
