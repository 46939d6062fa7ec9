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
			name := strings.ReplaceAll("--"+flag.Name, "-", `\-`)
			if strings.Contains(string(page), `\fB`+name+`\fP`) == flag.Hidden {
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
	cmd := &cobra.Command{Use: "a", Long: ".ci/run takes 'k8s_*=*' <b>\n\nC:\\x\n\n\tnodevouch --config ~/*"}
	cmd.Flags().String("only", "", "a `GLOB` such as *_worker_*")
	dir := t.TempDir()
	if err := writeManPages(cmd, dir, "2026-01-02"); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(filepath.Join(dir, "a.1"))
	for _, want := range []string{
		`"2026-01-02"`, `\&.ci/run takes \(aqk8s_*=*`, `\(aq <b>`, `C:\\x`,
		".EX\n" + `nodevouch \-\-config \(ti/*`,
		`\fB\-\-only\fP GLOB` + "\na GLOB such as *_worker_*",
	} {
		if !strings.Contains(string(page), want) {
			t.Errorf("want %s in:\n%s", want, page)
		}
	}
}
