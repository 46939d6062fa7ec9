package install

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestVersionFollowsTags(t *testing.T) {
	dir := t.TempDir()
	onHost(t)("cp", "-r", "../../packaging", dir)
	lab.WriteFile(t, dir+"/.gitconfig", "[user]\nname = test\nemail = test@example.com\n")
	shell := func(script string) string {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, append(cmd.Environ(), "HOME="+dir, "GIT_COMMITTER_DATE=2026-01-02T05:04:05+02:00")
		return output(t, cmd)
	}
	equal(t, shell("packaging/version.sh"), "")
	const commit = "git commit -q --allow-empty -m next"
	for _, step := range []struct{ do, want string }{
		{"git init -q -b main; git add .;" + commit, "v0.0.0-20260102030405-HASH"},
		{"git tag v1.9.0-rc.1; git tag nightly", "v1.9.0-rc.1"},
		{commit, "v1.9.0-rc.1.0.20260102030405-HASH"},
		{"git tag v1.9.0-rc.2; git tag -a -m release v1.9.0", "v1.9.0"},
		{commit + "; git tag v1.10.9;" + commit, "v1.10.10-0.20260102030405-HASH"},
		{"git tag v1.11.0; touch new", "v1.11.0+dirty"},
	} {
		shell(step.do)
		equal(t, shell("packaging/version.sh"), strings.Replace(step.want, "HASH", shell("git rev-parse HEAD")[:12], 1))
	}
}

func TestDistRefusesBadSettings(t *testing.T) {
	for setting, want := range map[string]string{
		"ARCHES=x86_64": "'x86_64', which is not one of amd64",
		"ARCHES=":       "ARCHES is empty",
		"DIST=":         "DIST is empty",
		"VERSION=":      "give the version",
		"VERSION=next":  "not like v1.2.3",
	} {
		out, err := exec.Command("env", "ARCHES=amd64", "DIST="+t.TempDir(), "VERSION=v1.0.0", setting,
			"../../packaging/dist.sh").CombinedOutput()
		if err == nil {
			t.Errorf("%s passed", setting)
		}
		contains(t, string(out), want)
	}
}
