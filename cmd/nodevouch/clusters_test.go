package main

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/publish"
)

const offline = " --libvirt none --dns-server none --probe=false --host 02:00:00:00:00:01=edge-1"

// homeWithLabs has the labs a and b, whose API server is at that address, and no service.
func homeWithLabs(t *testing.T, server string) (home string, write func(path, content string)) {
	t.Helper()
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SYSTEMD_UNIT_PATH", home+"/units")
	for _, name := range []string{"KUBECONFIG", "KUBERNETES_SERVICE_HOST", "SUDO_USER", "XDG_RUNTIME_DIR"} {
		t.Setenv(name, "")
	}
	write = func(path, content string) {
		path = filepath.Join(home, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"a", "b"} {
		write("labs/"+name+"/k", "{current-context: of-"+name+", contexts: [{name: of-"+name+", context: {cluster: c}}], "+
			"clusters: [{name: c, cluster: {server: 'http://"+server+"'}}]}")
	}
	return home, write
}

func expectOutput(t *testing.T, args string, wantStatus int, want ...string) {
	t.Helper()
	var stdout, stderr strings.Builder
	status := execute(t.Context(), strings.Fields(args), &stdout, &stderr)
	got := strings.Join(strings.Fields(stdout.String()+stderr.String()), " ")
	for _, part := range want {
		if status != wantStatus || !strings.Contains(got, part) {
			t.Errorf("%s: want the status %d and %q, but got %d and:\n%s%s", args, wantStatus, part, status, &stdout, &stderr)
		}
	}
}

func TestChoosingAmongClusters(t *testing.T) {
	homeWithLabs(t, "127.0.0.1:1")
	const labs = offline + " --clusters ~/labs/*/k"
	expectOutput(t, "status"+labs, 1, "a cannot be read - - of-a http://127.0.0.1:1", "b cannot be read", "--cluster a")
	expectOutput(t, "status -o json"+labs, 1, `"version": 1`, `"clusters": [ { "name": "a"`, `"context": "of-b"`)
	expectOutput(t, "status --cluster b"+labs, 1, "Cluster: b, context of-b, server http://127.0.0.1:1")
	expectOutput(t, "status --clusters ~/none/*/k"+offline, 1, "no kubeconfig matches")
	expectOutput(t, "status"+labs+" more", 2, "put the pattern of --clusters in quotes")
	expectOutput(t, "status --cluster a"+offline, 2, "these settings have neither")
	expectOutput(t, "explain edge-1"+labs, 2, "choose one of a, b with --cluster NAME")
	expectOutput(t, "explain edge-1 --cluster c"+labs, 2, "there is no cluster c")
	expectOutput(t, "wait --nodes 1 --timeout 0 --cluster c"+labs, 1, "/labs/c/k does not exist yet")
	expectOutput(t, "doctor"+labs, 1, "== a (", "== b (", "In all, for 2 clusters: 2 faults")
	expectOutput(t, "run --once"+labs, 1, "Cluster a No kubelet CSR", "lab=b")
	expectOutput(t, "hosts"+labs, 0, "edge-1")
}

func TestStatusShowsNoSecretOfAServerOrALibvirtURI(t *testing.T) {
	home, _ := homeWithLabs(t, "hunter2@127.0.0.1:1")
	const uri = " --dns-server none --probe=false --libvirt qemu+tcp://me:hunter2@127.0.0.1:1/system?password=hunter2"
	for _, clusters := range []string{
		" --kubeconfig " + home + "/labs/a/k", " --clusters ~/labs/*/k", " --clusters ~/labs/*/k --cluster a",
	} {
		for _, form := range []string{"", " --all", " -o json"} {
			args := "status" + clusters + uri + form
			var out strings.Builder
			execute(t.Context(), strings.Fields(args), &out, &out)
			namesBoth := strings.Contains(out.String(), "qemu+tcp://me:xxxxx@") && strings.Contains(out.String(), "http://")
			if !namesBoth || strings.Contains(out.String(), "hunter2") {
				t.Errorf("%s must name the server and libvirt without their secrets:\n%s", args, &out)
			}
		}
	}
}

// fixedOthers are other clusters that have given their answer.
type fixedOthers []inventory.OtherNode

func (o fixedOthers) Nodes() []inventory.OtherNode       { return o }
func (fixedOthers) Announce([]inventory.OtherNode, bool) {}
func (fixedOthers) AwaitFirstAnswers(context.Context)    {}

func TestDoctorKnowsTheOtherClustersNodes(t *testing.T) {
	home, _ := homeWithLabs(t, "127.0.0.1:1")
	cmd := doctorCommand()
	if err := cmd.ParseFlags(strings.Fields(offline + " --host 02:00:00:00:00:02=edge-2")); err != nil {
		t.Fatal(err)
	}
	cfg, err := inputOf(cmd).Load()
	if err != nil {
		t.Fatal(err)
	}
	cfg = cfg.ForLab("a", home+"/labs/a/k")
	sources := hypervisor.Open(cfg.Sources)
	defer sources.Close()
	d := daemon.New(cfg, daemon.Options{
		Sources: sources, Log: silentLog(), Publisher: &publish.Publisher{},
		Others: fixedOthers{{Cluster: "b", Node: "edge-1", MACs: []string{"02:00:00:00:00:01"}}},
	})
	facts := gatherAmongOthers(t.Context(), cfg, d)
	if hosts := facts.Inventory.Hosts(); len(hosts) != 1 || len(facts.Guests.Hosts) != 1 {
		t.Errorf("doctor has the hosts %s, and status has %d", hosts, len(facts.Guests.Hosts))
	}
}

func TestFallingBackOnTheServices(t *testing.T) {
	home, write := homeWithLabs(t, "127.0.0.1:1")
	// client-go reads the home directory once, at the start.
	defer func(usual string) { defaultKubeconfig = usual }(defaultKubeconfig)
	defaultKubeconfig = home + "/.kube/config"
	install := func(name, flags string) {
		write("units/nodevouch@"+name+".service", "ExecStart=/usr/bin/nodevouch run "+flags+offline)
		t.Setenv("KUBECONFIG", "")
	}
	install("one", "--kubeconfig "+home+"/labs/a/k")
	expectOutput(t, "status", 1, "Cluster: context of-a")
	install("many", "--clusters "+home+"/labs/*/k")
	expectOutput(t, "status", 1, "a cannot be read", "b cannot be read", "one cannot be read - - of-a")
	for args, want := range map[string]string{
		"status --cluster b":   "Cluster: b, context of-b",
		"status --cluster one": "Cluster: context of-a",
	} {
		t.Setenv("KUBECONFIG", "")
		expectOutput(t, args, 1, want)
	}
	t.Setenv("KUBECONFIG", "")
	expectOutput(t, "explain edge-1", 2, "choose one of many, one with --service NAME")
	expectOutput(t, "__complete status --service m", 0, "many :4")
	expectOutput(t, "__complete status --cluster=", 0, "a b one :4")

	if err := os.Chmod(home+"/labs/a/k", 0o666); err != nil {
		t.Fatal(err)
	}
	const refusal = "the service one is not used, since its file"
	expectOutput(t, "status", 1, refusal, "other users may write to "+home+"/labs/a/k", "b cannot be read")
	t.Setenv("KUBECONFIG", "")
	expectOutput(t, "status --cluster one", 2, refusal, "add --service one")
	// Tab reads the settings once for each source of names.
	completed := statusCommand()
	if err := completed.ParseFlags([]string{"--cluster", "one"}); err != nil {
		t.Fatal(err)
	}
	for i := range 2 {
		if _, err := settingsForCompletion(completed, true); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("read %d of the settings for completion: got %v, want the refusal", i+1, err)
		}
	}
	expectOutput(t, "status --service one", 1, "Cluster: context of-a")

	t.Setenv("KUBECONFIG", "")
	write(".kube/config", "")
	expectOutput(t, "explain edge-1 --context none --kubeconfig "+defaultKubeconfig+offline, 1, "is empty")
	if cfg, _ := inputOf(statusCommand()).Load(); namesNoCluster(cfg) {
		t.Error("the services are taken though there is a kubeconfig")
	}
}

func TestCompletionEndsThoughTheClusterHangs(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	home, _ := homeWithLabs(t, silent.Addr().String())
	start := time.Now()
	expectOutput(t, "__complete explain"+offline+" --kubeconfig "+home+"/labs/a/k e", 0, "edge-1 :4")
	if took := time.Since(start); took >= 10*time.Second {
		t.Errorf("it waited %s for the cluster", took)
	}
	expectOutput(t, "__complete status --clusters ~/labs/*/k --cluster=", 0, "a b :4")
	expectOutput(t, "__complete hosts -o s", 0, "ssh-config")
	expectOutput(t, "__complete version -o j", 0, "table json :4")
}
