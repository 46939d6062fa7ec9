package install

import (
	"debug/elf"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

type version struct{ Version, Commit, Platform string }

func versionOf(t *testing.T, run runner, command ...string) version {
	t.Helper()
	var v version
	check(t, json.Unmarshal([]byte(run(append(command, "version", "-o", "json")...)), &v))
	return v
}

// head is the commit that was built. The lab's root does not own the clone.
func head(t *testing.T) string {
	t.Helper()
	return onHost(t)("git", "--git-dir", artifact(t, "clone/.git"), "rev-parse", "HEAD")
}

func TestBinaries(t *testing.T) {
	sums := exec.Command("sha256sum", "--check", "--strict", "SHA256SUMS")
	sums.Dir = artifact(t, "dist")
	checked := output(t, sums)
	rpmNames := map[string]string{"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "ppc64le", "s390x": "s390x"}
	for arch := range strings.SplitSeq(*arches, ",") {
		t.Run(arch, func(t *testing.T) {
			run, debName := onHost(t), strings.Replace(arch, "ppc64le", "ppc64el", 1)
			binary, deb, rpm := artifact(t, "dist/nodevouch-linux-"+arch), artifact(t, "dist/*_"+debName+".deb"),
				artifact(t, "dist/*."+rpmNames[arch]+".rpm")
			for _, path := range []string{binary, deb, rpm} {
				contains(t, checked, filepath.Base(path)+": OK")
			}

			file, err := elf.Open(binary)
			check(t, err)
			for _, header := range file.Progs {
				if header.Type == elf.PT_INTERP || header.Type == elf.PT_DYNAMIC {
					t.Errorf("%s is not static: it has %s", binary, header.Type)
				}
			}
			check(t, file.Close())

			unpacked := t.TempDir()
			run("dpkg-deb", "--extract", deb, unpacked)
			run("cmp", binary, unpacked+"/usr/bin/nodevouch")
			equal(t, run("dpkg-deb", "--field", deb, "Architecture"), debName)
			contains(t, run("rpm", "--dbpath", t.TempDir(), "--checksig", rpm), "digests OK")
			contains(t, run("rpm", "--dbpath", t.TempDir(), "-qp", "--queryformat",
				`%{ARCH}\n[%{FILEDIGESTS} %{FILENAMES}\n]`, rpm),
				rpmNames[arch]+"\n", strings.Fields(run("sha256sum", binary))[0]+" /usr/bin/nodevouch")

			command := []string{binary}
			if arch != "amd64" {
				command = []string{"qemu-" + rpmNames[arch], binary}
			}
			v := versionOf(t, run, command...)
			equal(t, v.Platform+" "+v.Commit, "linux/"+arch+" "+head(t))
			doesItsJob(t, run, command...)
		})
	}
}

// format is a package manager's commands, and the files that only its package has.
type format struct {
	pattern                 string
	install, verify, remove []string
	files                   []string
}

var formats = map[string]format{
	"deb": {"*_amd64.deb", []string{"dpkg", "--install"}, []string{"dpkg", "--verify", "nodevouch"},
		[]string{"dpkg", "--purge", "nodevouch"},
		[]string{"/usr/share/doc/nodevouch/copyright", "/usr/share/zsh/vendor-completions/_nodevouch"}},
	// The root's rpm database is empty, so it does not know of /bin/sh.
	"rpm": {"*.x86_64.rpm", []string{"rpm", "--upgrade", "--nodeps"},
		[]string{"rpm", "--verify", "--nodeps", "nodevouch"}, []string{"rpm", "--erase", "nodevouch"},
		[]string{"/usr/share/licenses/nodevouch/LICENSE", "/usr/share/zsh/site-functions/_nodevouch"}},
}

// brokenLinks prints each link of the packaged manual that leads to no file.
const brokenLinks = `for page in /usr/share/doc/nodevouch/README.md /usr/share/doc/nodevouch/docs/*.md; do
	grep -oP '\]\(\K(?!https?:)[^)#]+' "$page" | while read -r link; do
		test -e "${page%/*}/$link" || echo "$page: $link"
	done
done`

func TestInstalledFromAPackage(t *testing.T) {
	for name, f := range formats {
		t.Run(name, func(t *testing.T) {
			r := newRoot(t)
			calls := r.recordSystemctl()
			equal(t, calls(append(f.install, r.take(artifact(t, "dist/"+f.pattern)))...), "")
			equal(t, r.run(f.verify...), "")
			equal(t, versionOf(t, r.run, "nodevouch").Commit, head(t))
			doesItsJob(t, r.run, "nodevouch")

			files := append(f.files, "/usr/bin/nodevouch", "/usr/share/fish/vendor_completions.d/nodevouch.fish",
				"/usr/share/nodevouch/dev-scripts-hook.sh", "/usr/share/nodevouch/ci/nodevouch-commands.sh",
				"/usr/share/doc/nodevouch/docs/install.md", "/usr/share/doc/nodevouch/docs/security.md",
				"/usr/share/doc/nodevouch/CHANGELOG.md")
			for _, path := range files {
				if !r.has(path) {
					t.Errorf("the package lacks %s", path)
				}
			}
			contains(t, r.run("grep", "^nodevouch:", "/etc/passwd"), ":/etc/nodevouch:/usr/sbin/nologin")
			contains(t, r.run("cat", "/usr/lib/systemd/system/nodevouch@.service"),
				"ExecStart=/usr/bin/nodevouch run --config /etc/nodevouch/%i.yaml")
			contains(t, r.run("bash", "-c", "source /usr/share/bash-completion/completions/nodevouch; "+
				"complete -p nodevouch"), "-F __start_nodevouch")
			equal(t, r.run("sh", "-ec",
				"for page in /usr/share/man/man1/nodevouch*; do mandoc -T lint -W warning $page; done"), "")
			contains(t, r.run("sh", "-c", `mandoc -T ascii /usr/share/man/man1/nodevouch-run.1.gz | sed 's/.\x08//g'`),
				"--kubeconfig FILE")
			equal(t, r.run("sh", "-c", brokenLinks), "")
			r.run("cp", "/usr/share/doc/nodevouch/configs/nodevouch.yaml", "/etc/nodevouch/lab.yaml")
			contains(t, r.run("nodevouch", "hosts", "--config", "/etc/nodevouch/lab.yaml", "--network",
				shared.Main.Name, "-o", "json"), `"hosts": []`)

			equal(t, calls(append(f.install, r.take(artifact(t, "next/"+f.pattern)))...), "")
			equal(t, versionOf(t, r.run, "nodevouch").Version, nextVersion)

			equal(t, calls(f.remove...), "")
			for _, path := range append(files, "/usr/share/nodevouch", "/usr/share/doc/nodevouch") {
				if r.has(path) {
					t.Errorf("%s is left", path)
				}
			}
			if !r.has("/etc/nodevouch/lab.yaml") {
				t.Error("the user's config is gone")
			}
		})
	}
}

func TestPackagesRestartAndStopInstances(t *testing.T) {
	// This is how a program tells that systemd runs.
	check(t, os.MkdirAll("/run/systemd/system", 0o755))
	t.Cleanup(func() { check(t, os.Remove("/run/systemd/system")) })
	for name, f := range formats {
		t.Run(name, func(t *testing.T) {
			r := newRoot(t)
			calls := r.recordSystemctl()
			equal(t, calls(append(f.install, r.take(artifact(t, "dist/"+f.pattern)))...), "daemon-reload")
			equal(t, calls(append(f.install, r.take(artifact(t, "next/"+f.pattern)))...),
				"daemon-reload,try-restart nodevouch@*.service")
			// Which of them are stopped is tested under a real systemd.
			equal(t, calls(f.remove...), "list-units --plain --no-legend nodevouch@*.service,daemon-reload")
		})
	}
}

func TestInstalledFromAClone(t *testing.T) {
	readme, err := os.ReadFile(artifact(t, "clone/README.md"))
	check(t, err)
	contains(t, string(readme), "make build && sudo install bin/nodevouch /usr/local/bin")
	r := newRoot(t)
	r.run("install", r.take(artifact(t, "clone/bin/nodevouch")), "/usr/local/bin")
	doesItsJob(t, r.run, "nodevouch")

	v := versionOf(t, r.run, "nodevouch")
	equal(t, v.Commit, head(t))
	if plain := versionOf(t, onHost(t), artifact(t, "gobin/nodevouch")); v != plain {
		t.Errorf("make build gives %+v, but go install gives %+v", v, plain)
	}
}
