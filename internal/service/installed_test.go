package service

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodevouch/nodevouch/configs"
	"github.com/nodevouch/nodevouch/internal/config"
)

// withUnits gives the test a directory of units, and no systemctl.
func withUnits(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	t.Setenv("SYSTEMD_UNIT_PATH", dir+"/etc:"+dir+"/lib")
	t.Setenv("PATH", "")
	return dir
}

func released(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestTheFirstReleasesUnitIsReadAndRemoved(t *testing.T) {
	dir := withUnits(t)
	unit := dir + "/etc/nodevouch@old.service"
	write(t, unit, strings.ReplaceAll(released(t, "release-1.service"), "/etc/systemd/system", dir+"/etc"))
	if _, err := Find("old"); err == nil || !strings.Contains(err.Error(), "old.service.env") {
		t.Errorf("without its secrets, got %v", err)
	}
	write(t, unit+".env", mark+`HTTPS_PROXY="http://me:a\$b\"c@proxy.test:3128"`+"\n")
	s, err := Find("old")
	want := []string{
		`--kubeconfig=/home/alice/my lab 100% $HOME "q"/kubeconfig`, "--context=admin", "--network=ostestbm",
		"--host=k8s_*=*", "--host=a=b,192.0.2.9", "--require-reservation=true", "--report-dir=/var/log/nodevouch/old",
		"--log-format=json",
	}
	if diff := cmp.Diff(want, s.Args()); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if got := s.Env["HOME"] + " " + s.Env["HTTPS_PROXY"]; got != `/home/alice http://me:a$b"c@proxy.test:3128` {
		t.Errorf("got %s", got)
	}

	caller := config.Input{
		Flags: map[string][]string{"host": {"c=d"}},
		Env:   map[string]string{"NODEVOUCH_ONLY": "x", "NODEVOUCH_OUTPUT": "json"},
	}
	cfg, err := caller.Over(s.Input).Load()
	got := fmt.Sprint(cfg.Hosts.Networks, cfg.Hosts.Only, len(cfg.Hosts.ManualEntries), cfg.JSON, cfg.LogJSON,
		cfg.Warnings)
	if err != nil || !strings.HasPrefix(got, "[ostestbm] [] 1 true false [--host replaces the whole list from the serv") {
		t.Errorf("got %s, %v", got, err)
	}

	link := dir + "/etc/multi-user.target.wants/nodevouch@old.service"
	write(t, link, "")
	write(t, unit+".d/mine.conf", "")
	removal, err := NewRemoval(t.Context(), "old")
	wantText := fmt.Sprintf("Would stop nodevouch@old.service, if it is running\n"+
		"Would remove %s\nWould remove %s.env\nWould remove %[2]s\n"+
		"Would keep your own settings in %[2]s.d\n", link, unit)
	if err != nil || removal.String() != wantText {
		t.Errorf("got %v and\n%s", err, removal)
	}
	write(t, unit, "mine")
	if _, err := NewRemoval(t.Context(), "old"); err == nil {
		t.Error("somebody else's unit would be removed")
	}
}

func TestAPlanIsReadBack(t *testing.T) {
	home := newHome(t)
	dir := withUnits(t)
	p, err := plan(t, home, `--kubeconfig a%i$X${Y}"'\ --libvirt qemu+ssh://a:hunter2$@hv/system --only `+
		strings.Repeat("x", 3000))
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range p.files {
		if strings.HasPrefix(f.path, dir) {
			write(t, f.path, string(f.content))
		}
	}
	s, err := Find("lab")
	if diff := cmp.Diff(p.given.Flags, s.Flags); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if got, want := s.Env["NODEVOUCH_LIBVIRT"], p.given.Env["NODEVOUCH_LIBVIRT"]; got != want || got == "" {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInstancesOfATemplate(t *testing.T) {
	for _, template := range []string{released(t, "release-1-template.service"), configs.UnitTemplate} {
		dir := withUnits(t)
		write(t, dir+"/lib/nodevouch@.service", strings.ReplaceAll(template, "/etc/nodevouch", dir))
		write(t, dir+"/a.yaml", "kubeconfig: k\nnetwork: a")
		write(t, dir+"/b.yaml", "network: [b")
		write(t, dir+"/c.yaml", "network: c")
		write(t, dir+"/etc/nodevouch@c.service.d/override.conf", "[Service]\nEnvironment=\"MORE=--only x\"\n"+
			"ExecStart=\nExecStart=/usr/bin/nodevouch run \\\n  --network '%i d' $MORE\n")

		var got []string
		for _, e := range List(t.Context()).Services {
			got = append(got, fmt.Sprint(e.Name, " ", e.State, " ", e.Kubeconfig, " ", e.Problem != ""))
		}
		want := []string{"a unknown " + dir + "/k false", "b unknown  true", "c unknown /.kube/config false"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		if s, err := Find("c"); err != nil || fmt.Sprintf("%q", s.Args()) != `["--network=c d" "--only=x"]` {
			t.Errorf("got %q, %v", s.Args(), err)
		}
		if _, err := Find("typo"); err == nil || !strings.HasSuffix(err.Error(), "this machine has a b c") {
			t.Errorf("got %v", err)
		}
	}
}
