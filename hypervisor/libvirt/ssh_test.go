package libvirt

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func TestAURICannotBecomeAnOptionOrShellCode(t *testing.T) {
	for uri, want := range map[string]string{
		"qemu+ssh://-oProxyCommand=x/system":           "the host must be",
		"qemu+ssh://a$(x)/system":                      "the host must be",
		"qemu+ssh://-oProxyCommand=x@hv/system":        "the user may have only",
		"qemu+ssh://a%60x%60@hv/system":                "the user may have only",
		"qemu+ssh://hv/system?known_hosts=a%22%20b":    "the path in known_hosts",
		"qemu+ssh://hv/system?known_hosts=a%0APort=1":  "the path in known_hosts",
		"qemu+ssh://hv/system?socket=/a%27%20x%20%27b": "may have no control character",
		"qemu+ssh://hv/system%27x":                     "may have no control character",
	} {
		if _, err := New(uri); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", uri, err, want)
		}
	}
}

// program puts a script into a directory.
func program(t *testing.T, dir, name, script string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestTheRemoteCommandTakesAPathAsText(t *testing.T) {
	dir := t.TempDir()
	const socket = "-e $(echo x) `echo y` \"; *"
	program(t, dir, "nc", `printf '[%s]' "$@"`)
	program(t, dir, socket, "")
	line, err := remoteCommand("qemu", &url.URL{Path: "/system", RawQuery: "socket=" + url.QueryEscape(socket)})
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":" + os.Getenv("PATH")}
	if got, err := cmd.CombinedOutput(); err != nil || string(got) != "[-U][./"+socket+"]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func readOverSSH(ctx context.Context, t *testing.T) inventory.Problem {
	t.Helper()
	source, err := New("qemu+ssh://hv.test/system")
	if err != nil {
		t.Fatal(err)
	}
	problem, _ := errors.AsType[inventory.Problem](source.Read(ctx).Err)
	return problem
}

func TestAMissingSSHIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if p := readOverSSH(t.Context(), t); p.Kind != noSSH || !strings.Contains(p.WithFix(), "openssh-client") {
		t.Errorf("got %#v", p)
	}
}

func TestWhatSSHPrintsIsShownAsShortText(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	program(t, dir, "ssh", `printf '%9000d\n\033[2Jme@hv: Permission denied (publickey).\r\n' 0 | /bin/sed 's/ /x/g' >&2
		printf 'me@hv: Permission denied (publickey).\r\n' >&2; exit 255`)
	p := readOverSSH(t.Context(), t)
	if p.Kind != badCredentials || !strings.Contains(p.Found, `x0 \x1b[2Jme@hv:`) || len(p.Found) > 2*maxSSHMessage {
		t.Errorf("got %#v", p)
	}
}

func TestAnSSHThatHangsIsEndedWithItsChildren(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	pids := filepath.Join(dir, "pids")
	program(t, dir, "ssh", "sleep 600 & echo $$ $! >"+pids+".new; mv "+pids+".new "+pids+"; wait")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for !exists(pids) && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	if p := readOverSSH(ctx, t); p.Kind != hangs {
		t.Errorf("got %#v", p)
	}
	text, err := os.ReadFile(pids)
	if err != nil {
		t.Fatal(err)
	}
	for pid := range strings.FieldsSeq(string(text)) {
		for end := time.Now().Add(time.Minute); isRunning(pid); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(end) {
				t.Fatalf("the process %s is left behind", pid)
			}
		}
	}
}

// isRunning goes by the process's program, which one that has ended lacks even before it is reaped.
func isRunning(pid string) bool {
	_, err := os.Readlink("/proc/" + pid + "/exe")
	return err == nil
}
