package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestClusters(t *testing.T) {
	for _, c := range []struct{ args, env, file, want string }{
		{"--clusters ~/.kcli/*/k", "HOME=/home/a[1]", "", `[/home/a\[1]/.kcli/*/k] "" ""`},
		{"--clusters /a/*/k --clusters /b/[xy],z --cluster x", "", "", `[/a/*/k /b/[xy],z] "" "x"`},
		{"", "", "clusters: ocp/*/k", `[CWD/dir/ocp/*/k] "" ""`},
		{"--clusters /a/*", "NODEVOUCH_KUBECONFIG=/k", "", `[/a/*] "" ""`},
		{"--kubeconfig /k", "NODEVOUCH_CLUSTERS=/a/*;NODEVOUCH_CLUSTER=x", "", `[] "/k" ""`},
		{"--kubeconfig /k --clusters /a/*", "", "", "not both"},
		{"--clusters /a/one/k", "", "", "put the pattern in quotes"},
		{"--clusters /a/**/k", "", "", "one * for each directory"},
		{"--clusters /a/[/k", "", "", "not a valid pattern"},
		{"--clusters ~bob/*/k", "", "", "write the home directory out"},
		{"--exclude [", "", "", "not a valid pattern"},
	} {
		cfg, err := load(t, c.args, c.env, c.file)
		got := fmt.Sprintf("%s %q %q", cfg.Clusters, cfg.Kubeconfig, cfg.Cluster)
		if err != nil {
			got = err.Error()
		}
		dir, _ := os.Getwd()
		if !strings.Contains(got, strings.Replace(c.want, "CWD", dir, 1)) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestACommandInsideRunFindsTheSameCluster(t *testing.T) {
	for _, c := range []struct{ args, file string }{
		{"--kubeconfig auth/k --context admin", ""},
		{"", "kubeconfig: auth/k"},
		{"--clusters labs/*/k --clusters /b/* --cluster x", ""},
	} {
		outer, err := load(t, c.args, "", c.file)
		if err != nil {
			t.Fatal(err)
		}
		if outer.Kubeconfig != "" {
			// The command may change its directory.
			outer.Kubeconfig, _ = filepath.Abs(outer.Kubeconfig)
		}
		inner, err := load(t, "", strings.Join(outer.ClusterVariables(), ";"), "")
		clusterOf := func(c Config) string {
			return fmt.Sprintf("%q %q %q %q", c.Kubeconfig, c.Context, c.Clusters, c.Cluster)
		}
		if err != nil || clusterOf(inner) != clusterOf(outer) {
			t.Errorf("%+v: got %s and %v, want %s", c, clusterOf(inner), err, clusterOf(outer))
		}
	}
}

func TestTheHomeOfAPatternIsThatOfSudosCaller(t *testing.T) {
	in := Input{
		Flags: map[string][]string{"clusters": {"~/*/k"}}, Env: map[string]string{"HOME": "/root"}, SudoHome: "/home/me",
	}
	if cfg, err := in.Load(); err != nil || cfg.Clusters[0] != "/home/me/*/k" {
		t.Errorf("got %s, %v", cfg.Clusters, err)
	}
}

func TestAReloadDoesNotLeaveThePatterns(t *testing.T) {
	path := t.TempDir() + "/c.yaml"
	if err := os.WriteFile(path, []byte("only: a"), 0o600); err != nil {
		t.Fatal(err)
	}
	f := follower{in: Input{Flags: map[string][]string{configFlag: {path}}}, first: Config{Clusters: []string{"/a/*"}}}
	if _, err := f.load(); err == nil || !strings.Contains(err.Error(), "needs a restart") {
		t.Errorf("got %v", err)
	}
}
