package userfile

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestCheckOwners(t *testing.T) {
	// Each script changes one thing about the file a/b/file.
	for script, want := range map[string]string{
		"true":                         "<nil>",
		"chmod o+w a/b/file":           "other users may write to DIR/a/b/file",
		"chmod o+w a":                  "other users may write to DIR/a",
		"chmod 1777 a":                 "<nil>",
		"chmod 1777 a; rm -r a/b":      "other users may write to DIR/a",
		"mv a/b c; ln -s ../c a/b":     "<nil>",
		"rm a/b/file; mkfifo a/b/file": "it is not a regular file",
		"rm a/b/file; mkdir a/b/file":  "it is not a regular file",
		"ln -sf file2 a/b/file":        "no such file",
		"rm -r a/b; ln -s b a/b":       "too many levels",
		"chmod 777 open; mv a/b open; ln -s $PWD/open/b a/b":               "other users may write to DIR/open",
		"chmod 777 open; mv a/b c; ln -s ../c open/b; ln -s ../open/b a/b": "other users may write to DIR/open",
	} {
		dir := t.TempDir()
		const setUp = `cd "$0"; umask 22; chmod 755 . ..; mkdir -p a/b open; touch a/b/file; `
		if out, err := exec.Command("sh", "-ec", setUp+script, dir).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", script, err, out)
		}
		got := strings.ReplaceAll(fmt.Sprint(CheckOwners(dir+"/a/b/file")), dir, "DIR")
		if !strings.Contains(got, want) {
			t.Errorf("after %s: got %s, want %s", script, got, want)
		}
	}
}

func TestOnlyThisUserAndRootAreTrusted(t *testing.T) {
	const stranger = 54321
	t.Setenv("SUDO_UID", "")
	if !isTrusted(0) || !isTrusted(os.Geteuid()) || isTrusted(stranger) {
		t.Error("the wrong users are trusted")
	}
	t.Setenv("SUDO_UID", fmt.Sprint(stranger))
	if isRoot := os.Geteuid() == 0; isTrusted(stranger) != isRoot {
		t.Error("the caller of sudo must count for root, and for nobody else")
	}
}

func TestPrivateGroups(t *testing.T) {
	const me = "me:x:1000:1000::/home/me:/bin/sh\n"
	for _, c := range []struct {
		passwd, group string
		want          bool
	}{
		{"", "me:x:1000:", true},
		{"", "me:x:1000:me", true},
		{"", "me:x:1000:me,you", false},
		{"", "users:x:1000:", false},
		{"", "", false},
		{me + "you:x:1001:1000::/:/bin/sh", "me:x:1000:", false},
		{"me:x:1001:1000::/:/bin/sh", "me:x:1000:", false},
	} {
		if isPrivateIn(cmp.Or(c.passwd, me), c.group, "1000", "1000") != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}
