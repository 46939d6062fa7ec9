package service

import (
	"os"
	"strings"
	"testing"
)

func TestPlanForClusters(t *testing.T) {
	home := newHome(t)
	write(t, home+"/labs/open/k", "")
	if err := os.Chmod(home+"/labs/open/k", 0o666); err != nil {
		t.Fatal(err)
	}
	p, err := plan(t, home, "KUBECONFIG=admin --clusters ~/labs/*/k --clusters ocp/*/k")
	if err != nil {
		t.Fatal(err)
	}
	want := strings.ReplaceAll(` run "--clusters=~/labs/*/k" "--clusters=~/work/ocp/*/k"`+"\n", "~", home)
	if !strings.Contains(p.String(), want) || len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0], "is skipped") {
		t.Errorf("want %s and one warning, but got %q and:\n%s", want, p.Warnings, p)
	}
	if _, err := plan(t, home, "--cluster a"); err == nil {
		t.Error("--cluster is taken without --clusters")
	}
}
