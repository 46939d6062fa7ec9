package service

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/internal/config"
)

// asUser returns an ordinary user, a directory of theirs and one of root's. Only
// a test that runs as root can be on another's behalf, as under sudo.
func asUser(t *testing.T) (account Account, own, roots string) {
	t.Helper()
	if os.Geteuid() != 0 {
		return Account{Name: "me", UID: os.Geteuid(), GID: os.Getegid()}, t.TempDir(), "/usr"
	}
	// The parent of t.TempDir lets no other user in.
	roots, err := os.MkdirTemp("", "nodevouch")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(roots) })
	account, own = Account{Name: "nobody", UID: 65534, GID: 65534, Sudo: true}, roots+"/home"
	if err := cmp.Or(os.Chmod(roots, 0o755), os.Mkdir(own, 0o755), os.Chown(own, account.UID, account.GID)); err != nil {
		t.Fatal(err)
	}
	return account, own, roots
}

func TestDirectoriesAreMadeForTheUser(t *testing.T) {
	account, own, roots := asUser(t)
	dirs, owners := []string{own + "/a/b"}, map[string]int{own + "/a": account.UID, own + "/a/b": account.UID}
	if account.Sudo {
		if err := os.Symlink(".", roots+"/link"); err != nil {
			t.Fatal(err)
		}
		dirs = append(dirs, roots+"/link/log/lab", roots)
		owners[roots], owners[roots+"/log"], owners[roots+"/log/lab"] = 0, 0, account.UID
	}
	for _, dir := range dirs {
		if err := makeFor(account, dir); err != nil {
			t.Fatal(err)
		}
	}
	for dir, want := range owners {
		if info, err := os.Stat(dir); err != nil || ownerOf(info) != want {
			t.Errorf("%s does not belong to user %d: %v", dir, want, err)
		}
	}
}

func TestRootFollowsNoLinkOfTheUsers(t *testing.T) {
	account, own, roots := asUser(t)
	if err := account.command("ln", "-s", roots, own+"/out").Run(); err != nil {
		t.Fatal(err)
	}
	err := makeFor(account, own+"/out/report")
	if err == nil || !strings.Contains(err.Error(), "a path that a user can change") || exists(roots+"/report") {
		t.Errorf("got %v, and %s/report exists: %t", err, roots, exists(roots+"/report"))
	}
}

func TestRootIsWarnedOfAnothersKubeconfig(t *testing.T) {
	account, own, _ := asUser(t)
	write(t, own+"/k", kubeconfig("admin", "{}"))
	if err := os.Chown(own+"/k", account.UID, account.GID); err != nil {
		t.Fatal(err)
	}
	for runner, want := range map[Account]bool{account: false, {Name: "root"}: true} {
		s := Plan{unit: unitFile{Account: runner}, given: config.Input{Flags: map[string][]string{}}}
		s.pinContext("context", "", []string{own + "/k"})
		if got := strings.Contains(strings.Join(s.Warnings, ""), "and so would any program"); got != want {
			t.Errorf("as %s, got the warnings %q", runner.Name, s.Warnings)
		}
	}
}
