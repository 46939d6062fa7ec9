package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
)

// Each call has --dry-run, so that no fault can install anything here.
func TestServiceUsage(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SUDO_USER", "")
	t.Setenv("SYSTEMD_UNIT_PATH", t.TempDir())
	for _, c := range []struct {
		args           string
		status         int
		stdout, stderr string
	}{
		{"service instal lab", 2, "", `unknown command "instal"`},
		{"service install --dry-run", 2, "", "as in 'nodevouch service install lab'"},
		{"service install --dry-run ../lab", 2, "", "must start with a letter or digit"},
		{"service install --dry-run lab --approve false", 2, "", "--approve=false"},
		{"service install --dry-run lab --once", 2, "", "nodevouch run --once"},
		{"service install --dry-run lab --listen 80", 2, "", "--listen: "},
		{"service install --dry-run lab --kubeconfig /absent", 0, "nodevouch@lab run --kubeconfig=/absent\n",
			"warning: the kubeconfig /absent does not exist yet"},
		{"service uninstall --dry-run *", 2, "", "must start with a letter or digit"},
		{"service uninstall --dry-run lab", 0, "nodevouch@lab.service is not installed\n", ""},
		{"service list", 0, "has no nodevouch service", ""},
		{"service list -o json", 0, `"services": []`, ""},
		{"hosts --service lab", 2, "", "has no nodevouch service"},
		{"status --service=", 2, "", "--service: the name"},
	} {
		var stdout, stderr strings.Builder
		status := execute(t.Context(), strings.Fields(c.args), &stdout, &stderr)
		if status != c.status || !strings.Contains(stdout.String(), c.stdout) || c.stdout == "" && stdout.Len() > 0 ||
			!strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("%s: status %d\nstdout: %s\nstderr: %s", c.args, status, &stdout, &stderr)
		}
	}
}

func TestJournalLineNamesItsSubjectAndIsEscaped(t *testing.T) {
	fields := logrus.Fields{"node": "\x1b[2J", "csr": "csr-1", "reason": ""}
	line, err := journalLine{}.Format(&logrus.Entry{Message: "a\nb", Data: fields})
	if want := `a\nb  csr=csr-1 node=\x1b[2J` + "\n"; err != nil || string(line) != want {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestAFailedInstallIsEscaped(t *testing.T) {
	var stderr strings.Builder
	cmd := serviceCommand()
	cmd.SetErr(&stderr)
	err := tellOutcome(cmd, "", errors.New("its journal says:\n\x1b[2J"))
	if want := "nodevouch: its journal says:\n\\x1b[2J\n"; err == nil || stderr.String() != want {
		t.Errorf("got %q, %v", &stderr, err)
	}
}
