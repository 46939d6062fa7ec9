package labs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// withFiles makes empty files that only this user can change, and returns their directory.
func withFiles(t *testing.T, paths ...string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o700))
	for _, path := range paths {
		touch(t, filepath.Join(dir, path))
	}
	return dir
}

func touch(t *testing.T, path string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, nil, 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFind(t *testing.T) {
	for _, c := range []struct{ globs, files, want string }{
		{"*/auth/k", "b/auth/k|a/auth/k|c/k|.hidden/auth/k", "a|b"},
		{"lab-*.yaml", "lab-one.yaml|lab-.yaml|other.yaml", "lab-.yaml|one"},
		{"*/ocp/c?/k", "me/ocp/c1/k", "me-1"},
		{`a\*[0-9]x`, "a*7x", "7"},
		{"*/k", "my lab $(id)/k", "my lab $(id)"},
		{"x*/k", "x../k", `.. is skipped, since ".." cannot name`},
		{"*/k", "a\nb/k", `is skipped, since "a\nb" cannot name`},
		{"*/k", "\xff/k", `is skipped, since "\xff" cannot name`},
		{"*/k|?/k", "a/k", "a"},
		{"x/*|y/*", "x/a|y/a", "a|a is skipped, since DIR/x/a has the name a already"},
	} {
		dir := withFiles(t, strings.Split(c.files, "|")...)
		var got []string
		for _, lab := range Find(strings.Split(dir+"/"+strings.ReplaceAll(c.globs, "|", "|"+dir+"/"), "|")) {
			if lab.Skipped != nil {
				lab.Name += strings.TrimPrefix(lab.Skipped.Error(), "the kubeconfig "+lab.Kubeconfig)
			}
			got = append(got, strings.ReplaceAll(lab.Name, dir, "DIR"))
		}
		text := strings.Join(got, "|")
		isSkipped := strings.Contains(c.want, "skipped")
		if text != c.want && (!isSkipped || !strings.Contains(text, c.want)) {
			t.Errorf("%q: got %q", c, text)
		}
	}
}

func TestAPatternThatIsTooWideIsBounded(t *testing.T) {
	var files []string
	for i := range maxLabs + 1 {
		files = append(files, fmt.Sprintf("%03d", i))
	}
	found := Find([]string{withFiles(t, files...) + "/*"})
	if found[maxLabs-1].Skipped != nil || !strings.Contains(fmt.Sprint(found[maxLabs].Skipped), "at most 100") {
		t.Errorf("the last two are %+v", found[maxLabs-1:])
	}
}

func TestPick(t *testing.T) {
	dir := withFiles(t, "a/k", "b/k", "open/k")
	must(t, os.Chmod(dir+"/open/k", 0o666))
	for _, c := range []struct{ glob, name, want string }{
		{"*/k", "b", dir + "/b/k"},
		{"[ao]*/k", "", dir + "/a/k"},
		{"*/k", "", "choose one of a, b with --cluster NAME"},
		{"*/k", "c", "there is no cluster c; --clusters finds a, b, open"},
		{"*/k", "open", "other users may write to " + dir + "/open/k; if you trust the file, run: chmod go-w " + dir},
		{"*/none", "", "no kubeconfig matches"},
	} {
		lab, err := Pick([]string{dir + "/" + c.glob}, c.name)
		if got := fmt.Sprint(lab.Kubeconfig, err); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	if lab, isKnown := Expect([]string{`/a\*/x*/k`}, "new"); !isKnown || lab.Kubeconfig != "/a*/xnew/k" {
		t.Errorf("got %+v", lab)
	}
	if _, isKnown := Expect([]string{"/*/k"}, "../etc"); isKnown {
		t.Error("a name may lead out of the pattern")
	}
}
