package main

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestDescribeBuild(t *testing.T) {
	inClone := &debug.BuildInfo{Main: debug.Module{Version: "v1.2.0+dirty"},
		Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}}}
	withoutGit := &debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}
	for want, got := range map[string]buildInfo{
		"v1.2.0+dirty abc": describeBuild("", "", inClone),
		"v2.0.0 def":       describeBuild("v2.0.0", "def", inClone),
		"v2.0.0 unknown":   describeBuild("v2.0.0", "", withoutGit),
		"unknown unknown":  describeBuild("", "", withoutGit),
	} {
		if got.Version+" "+got.Commit != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestVersionCommand(t *testing.T) {
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"version", 0, "nodevouch version " + thisBuild().Version + " (commit "},
		{"version -o json", 0, `"commit": "` + thisBuild().Commit},
		{"version -o yaml", 2, `"yaml" is not one of table, json`},
		{"version now", 2, `"now"`},
	} {
		var out strings.Builder
		status := execute(t.Context(), strings.Fields(c.args), &out, &out)
		if status != c.status || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: status %d: %s", c.args, status, &out)
		}
	}
}
