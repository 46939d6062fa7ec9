package snapshottest

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodevouch/nodevouch/internal/screen"
)

var update = flag.Bool("update", false, "write the golden files anew")

// Golden compares a screen with its file in testdata, and checks that it fits a terminal.
func Golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%s (%v); -update writes it anew:\n%s", path, err, diff)
	}
	for line := range strings.Lines(got) {
		if len([]rune(line)) > screen.Width+1 {
			t.Errorf("%s is too wide: %s", name, line)
		}
	}
}
