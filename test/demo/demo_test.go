package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// descendants returns the /proc directory of every process below pid.
func descendants(pid int) []string {
	var found []string
	procs, _ := filepath.Glob("/proc/[0-9]*")
	for _, proc := range procs {
		if status, _ := os.ReadFile(proc + "/status"); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			child, _ := strconv.Atoi(filepath.Base(proc))
			found = append(append(found, proc), descendants(child)...)
		}
	}
	return found
}

func isRunning(proc string) bool {
	stat, err := os.ReadFile(proc + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// play runs the demo, calls disturb once the guests run, and checks that no
// process is left afterwards.
func play(t *testing.T, disturb func(pid int) error) (output string, status int) {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "demo")
	if out, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	cmd := exec.Command(binary)
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	stdout, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err != nil || cmd.Start() != nil {
		t.Fatal("cannot start the demo")
	}
	var processes []string
	for lines := bufio.NewScanner(stdout); lines.Scan(); output += lines.Text() + "\n" {
		if processes == nil && strings.Contains(lines.Text(), "vm-1 (running)") {
			if processes = descendants(cmd.Process.Pid); len(processes) < 10 {
				t.Errorf("the lab has only the processes %s", processes)
			}
			if err := disturb(cmd.Process.Pid); err != nil {
				t.Error(err)
			}
		}
	}
	_ = cmd.Wait()
	for _, proc := range processes {
		lab.Eventually(t, proc+" to end", func() bool { return !isRunning(proc) })
	}
	return output, cmd.ProcessState.ExitCode()
}

func TestShowsEveryStep(t *testing.T) {
	output, status := play(t, func(int) error { return nil })
	for _, want := range []string{
		"from its lease", "lab-worker-0 wrote addresses", "vm-1 wrote addresses", "of worker-0 approved",
		"of worker-1 approved", "worker-1 from the resolver", "192.0.2.50 is from its answer on the wire",
		"serving CSR", "Node worker-0 is Ready", "Node worker-1 is Ready", "worker-9 (UnknownHost) left pending",
		"2 of 2 nodes joined", "is pending: UnknownHost", "FAILED     host", "== Done",
		"NothingToBoot: its firmware found nothing to boot", "| No bootable device", "`nodevouch status --check` says",
		"csr-thief of worker-0 (AskAgain) denied", "The thief stayed out",
		"worker-0 proven: ", "worker-1 proven: ", "2 of 2 nodes proven\n",
	} {
		if status != 0 || !strings.Contains(output, want) {
			t.Fatalf("status %d, want 0 and %q in:\n%s", status, want, output)
		}
	}
}

func TestLeavesNothingRunningWhenStopped(t *testing.T) {
	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			output, status := play(t, func(pid int) error { return syscall.Kill(pid, signal) })
			if status != want || strings.Contains(output, "== Done") {
				t.Errorf("status %d, want %d:\n%s", status, want, output)
			}
		})
	}
}

func TestFailsIfAStepFails(t *testing.T) {
	t.Setenv("NODEVOUCH_TEST_CRDS", t.TempDir())
	if output, status := play(t, nil); status != 1 || !strings.Contains(output, "has no .yaml file") {
		t.Errorf("status %d, want 1:\n%s", status, output)
	}
}
