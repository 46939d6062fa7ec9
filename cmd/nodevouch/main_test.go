package main

import (
	"strings"
	"testing"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
)

func TestExitStatus(t *testing.T) {
	absent := " --libvirt qemu:///system?socket=" + t.TempDir() + "/sock --kubeconfig " + t.TempDir() + "/kubeconfig"
	for _, c := range []struct {
		args           string
		status         int
		stdout, stderr string
	}{
		{"--help", 0, "hosts", ""},
		{"--version", 0, "nodevouch version ", ""},
		{"run --config /no/\x1b", 2, "", `/no/\x1b`},
		{"completion bash", 0, "bash completion", ""},
		{"completion bsh", 2, "", "bsh"},
		{"host", 2, "", "Did you mean this?"},
		{"run --netwrok x" + absent, 2, "", "unknown flag: --netwrok; see 'nodevouch run --help'"},
		{"run --approve false" + absent, 2, "", "--approve=false"},
		{"run --allow-address x" + absent, 2, "", "--allow-address: "},
		{"run --", 2, "", "no command after --"},
		{"run sleep 1", 2, "", "goes after --"},
		{"run --listen 9440" + absent, 2, "", "--listen: "},
		{"status" + absent, 1, "Problem: the kubeconfig", ""},
		{"explain", 2, "", "takes the name of one"},
		{"explain a --from /no/such", 2, "", "--from /no/such: no such file"},
		{"explain a --from main.go", 2, "", "not the output of"},
		{"wait" + absent, 2, "", "--nodes N"},
		{"wait worker-0" + absent, 2, "", "--node worker-0"},
		{"wait --nodes 1 --timeout 5" + absent, 2, "", "missing unit"},
		{"wait --nodes 1 --timeout 0" + absent, 1, "Timed out: the cluster cannot be read", "does not exist yet"},
		{"hosts -o json" + absent, 1, "", "no socket at"},
		{"run --once -o json --log-format json" + absent, 1, `"csrs": []`, `"level":"error","msg":"the kubeconfig`},
	} {
		var stdout, stderr strings.Builder
		status := execute(t.Context(), strings.Fields(c.args), &stdout, &stderr)
		if status != c.status || !strings.Contains(stdout.String(), c.stdout) || c.stdout == "" && stdout.Len() > 0 ||
			!strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("%s: status %d\nstdout: %s\nstderr: %s", c.args, status, &stdout, &stderr)
		}
	}
}

func TestLogOnATerminalEscapesMessages(t *testing.T) {
	line, err := oneLine{&logrus.TextFormatter{ForceColors: true}}.Format(&logrus.Entry{Message: "a\n\x1b[2Jb"})
	if err != nil || !strings.Contains(string(line), `a\n\x1b[2Jb`) {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestNoLogFormatLetsAControlCharacterThrough(t *testing.T) {
	const rude = "a\n\x1b\u009b\u202e\x7f"
	for _, json := range []bool{false, true} {
		var out strings.Builder
		newLogger(config.Config{LogJSON: json, LogLevel: logrus.InfoLevel}, &out).WithField("csr", rude).Info(rude)
		if line := strings.TrimSuffix(out.String(), "\n"); line == "" || inventory.Printable(line) != line {
			t.Errorf("got %q", line)
		}
	}
}
