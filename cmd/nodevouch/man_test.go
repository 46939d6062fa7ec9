package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestManPagesCoverEveryCommandAndFlag(t *testing.T) {
	dir := t.TempDir()
	var out strings.Builder
	if status := execute(t.Context(), []string{"version", "man-pages", dir}, &out, &out); status != 0 {
		t.Fatalf("status %d: %s", status, &out)
	}
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		page, err := os.ReadFile(filepath.Join(dir, manName(cmd)+".1"))
		if cmd.Hidden != (err != nil) {
			t.Fatalf("%s: hidden is %t, and reading its page gives %v", cmd.CommandPath(), cmd.Hidden, err)
		}
		if cmd.Hidden {
			return
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if strings.Contains(string(page), `\fB`+roffEscapes.Replace("--"+flag.Name)+`\fR`) == flag.Hidden {
				t.Errorf("%s --%s: hidden is %t, but the page is:\n%s", cmd.CommandPath(), flag.Name, flag.Hidden, page)
			}
		})
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	root := newRoot()
	root.InitDefaultCompletionCmd()
	check(root)
}

func TestManPageKeepsTextAsItIsTyped(t *testing.T) {
	var page roff
	page.paragraphs(".ci/run takes 'k8s_*=*' and C:\\x.\n\n  nodevouch --config ~/a")
	want := `\&.ci/run takes \(aqk8s_*=*\(aq and C:\ex.
.PP
.nf
  nodevouch \-\-config \(ti/a
.fi
`
	if page.String() != want {
		t.Errorf("got:\n%swant:\n%s", &page, want)
	}
}
