package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/lab"
)

// Both clusters are on one network, where only a guest's Node tells whose it is.
func TestOneProcessServesClustersThatComeHangAndAreRebuilt(t *testing.T) {
	s := parallelScene(t)
	dir := t.TempDir()
	flags := []string{"--clusters", dir + "/labs/*/kubeconfig", "--network", s.net.Name}
	guests := map[string]*lab.Domain{}
	for i, base := range []string{"ours", "theirs", "during", "anew", "once"} {
		guests[base], _ = s.reserved(base, 2+i)
	}
	file := func(c *lab.Cluster, base, csr string) lab.Object {
		return c.File(s, lab.Client(s.name(base)).Named(s.name(csr)))
	}
	run := func(wantStatus int, args ...string) string {
		stdout, _ := s.command(wantStatus, append(args, flags...)...)
		return stdout
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }

	s.run(append(flags, "--listen", "127.0.0.1:0", "--audit-log", dir+"/audit", "--report-dir", dir+"/report")...)
	_, address, _ := strings.Cut(s.logs("serving metrics and health at ").Msg, " at ")
	s.logs("no kubeconfig matches")
	lab.CopyFile(s, shared.Kubeconfig, dir+"/labs/first/kubeconfig")
	s.approved(file(&shared.Cluster, "ours", "first-ours"))
	shared.LiveNode(s, s.name("ours"), guests["ours"].UUID, s.net.IP(2))

	// The second comes late. Its file is used only once nobody else may change it.
	second := shared.Management(s)
	path := lab.CopyFile(s, second.Kubeconfig, dir+"/staged/kubeconfig")
	lab.Must(s, os.Chown(path, 65534, 65534))
	lab.Must(s, os.Rename(dir+"/staged", dir+"/labs/second"))
	path = dir + "/labs/second/kubeconfig"
	s.logs(path + " belongs to the user")
	csr := file(second, "theirs", "second-theirs")
	lab.Contains(s, lab.Fetch(s, address+"/readyz"), "503", path+" is skipped")
	csr.IsUndecided(s)
	lab.Must(s, os.Chown(path, 0, 0))
	s.daemon.Approves(s, csr)
	second.LiveNode(s, s.name("theirs"), guests["theirs"].UUID, s.net.IP(3))
	lab.Eventually(s, "the first cluster to hear of the second's Node", func() bool {
		report, _ := snapshot.ReadFile(dir + "/report/first/snapshot.json")
		return strings.Contains(fmt.Sprint(report.Others), "belongs to the cluster second")
	})
	s.daemon.Leaves(s, file(second, "ours", "second-ours"), "UnknownHost", "it belongs to the cluster first")
	lab.Contains(s, words(run(0, "explain", s.name("second-ours"), "--cluster", "second")), "belongs to the cluster first")
	for _, args := range [][]string{{"doctor"}, {"doctor", "--cluster", "second"}} {
		// The exit status depends on what other tests do to the first cluster.
		// On a busy machine, the other cluster may miss the few seconds for which it is waited for.
		lab.Eventually(s, "doctor to leave out the other cluster's Node", func() bool {
			stdout, _ := shared.Command(append(args, flags...)...).Output()
			return strings.Contains(words(string(stdout)), "hosts 4 hosts")
		})
	}

	// It hangs. The first goes on, and the second's last answer holds.
	second.APIServer.Freeze(s)
	s.approved(file(&shared.Cluster, "during", "first-during"))
	lab.Eventually(s, "the hang to be noticed", func() bool {
		return strings.Contains(lab.Fetch(s, address+"/metrics"), `nodevouch_cluster_up{cluster="nodes",lab="second"} 0`)
	})
	foreign := file(&shared.Cluster, "theirs", "first-theirs")
	s.daemon.Leaves(s, foreign, "UnknownHost", "it belongs to the cluster second")
	foreign.Delete()
	lab.Contains(s, lab.Fetch(s, address+"/healthz"), "200 ok")
	lab.Contains(s, lab.Fetch(s, address+"/readyz"), "503", "second: ")
	lab.Contains(s, lab.Fetch(s, address+"/metrics"), `nodevouch_cluster_up{cluster="nodes",lab="first"} 1`,
		`nodevouch_approvals_total{kind="client",lab="second"} 1`, "process_cpu_seconds_total ")
	lab.Contains(s, words(run(1, "status")), "first needs attention", "second cannot be read")
	second.APIServer.Start(s)

	// It is destroyed, and made anew with another CA.
	lab.Must(s, os.RemoveAll(dir+"/labs/second"))
	second = second.Reinstall(s)
	s.logs("its cluster is no longer served")
	lab.CopyFile(s, second.Kubeconfig, path)
	s.daemon.Approves(s, file(second, "anew", "second-anew"))

	var overview snapshot.Overview
	lab.Must(s, json.Unmarshal([]byte(run(0, "status", "-o", "json")), &overview))
	last := overview.Clusters[len(overview.Clusters)-1]
	lab.Equal(s, fmt.Sprint(overview.Version, len(overview.Clusters), last.Name, last.Server),
		fmt.Sprint(1, 2, "second", "https://"+second.Address()))
	lab.Contains(s, words(run(0, "status", "--cluster", "first")), "Cluster: first, context lab, server "+lab.APIURL,
		"Certificates: the first to end is")

	s.daemon.Stop(s)
	audit, err := os.ReadFile(dir + "/audit")
	lab.Must(s, err)
	for name, csr := range map[string]string{"first": "first-during", "second": "second-anew"} {
		lab.Contains(s, string(audit), fmt.Sprintf(`"event":"approved","lab":%q,"csr":%q`, name, s.name(csr)))
	}
	_, err = snapshot.ReadFile(dir + "/report/second/snapshot-previous.json")
	lab.Must(s, err)
	lab.Contains(s, run(0, "explain", s.name("anew"), "--from", dir+"/report", "--cluster", "second"), guests["anew"].Name)

	// The exit status of one pass for all depends on what other tests do to the first cluster.
	csr = file(second, "once", "second-once")
	_ = shared.Command(append([]string{"run", "--once"}, flags...)...).Run()
	lab.Equal(s, csr.Approval(s).Reason, lab.ApprovedReason)
}

func TestACommandBesideRunFindsItsClusterAndNamesComplete(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("a", 2)
	helper := s.vm("helper")
	ready(s, shared.LiveNode(s, name, domain.UUID, s.net.IP(2)))

	// The command's own KUBECONFIG leads nowhere, and is left as it is.
	cmd := shared.Command("run", "--kubeconfig", shared.Kubeconfig, "--network", s.net.Name, "--", "sh", "-ec",
		`echo "has $KUBECONFIG"; "$0" wait --node "$1" --network "$2" --timeout 2m`, shared.Command().Path, name, s.net.Name)
	cmd.Env = append(cmd.Env, "KUBECONFIG=/no/such")
	stdout, _ := s.finish(0, cmd)
	lab.Contains(s, stdout, "has /no/such")

	status := s.snapshot(0, "status", "--network", s.net.Name, "--exclude", "*_helper")
	lab.Equal(s, fmt.Sprint(len(status.Hosts), " ", status.Hosts[0].Domain), "1 "+domain.Name)
	stdout, _ = s.command(1, "status", "--network", s.net.Name, "--only", domain.Name, "--only", "typo*")
	lab.Contains(s, stdout, `Problem: --only "typo*" matches no host`)

	// A busy machine may miss the time limit of one Tab.
	lab.Eventually(s, "the names to be offered", func() bool {
		stdout, _ := s.command(0, "__complete", "explain", "--network", s.net.Name, s.net.Name)
		return strings.Contains(stdout, name+"\n") && strings.Contains(stdout, helper.Name+"\n")
	})
}
