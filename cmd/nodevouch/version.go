package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// The Makefile sets these, since Go records neither in a linked work tree, in
// a source archive, or under -buildvcs=false.
var stampedVersion, stampedCommit string

// buildInfo says which nodevouch this is.
type buildInfo struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() buildInfo {
	recorded, ok := debug.ReadBuildInfo()
	if !ok {
		recorded = &debug.BuildInfo{}
	}
	return describeBuild(stampedVersion, stampedCommit, recorded)
}

func describeBuild(version, commit string, recorded *debug.BuildInfo) buildInfo {
	if recorded.Main.Version != "(devel)" {
		version = cmp.Or(version, recorded.Main.Version)
	}
	for _, setting := range recorded.Settings {
		if setting.Key == "vcs.revision" {
			commit = cmp.Or(commit, setting.Value)
		}
	}
	platform := runtime.GOOS + "/" + runtime.GOARCH
	return buildInfo{cmp.Or(version, "unknown"), cmp.Or(commit, "unknown"), runtime.Version(), platform}
}

func (b buildInfo) String() string {
	return fmt.Sprintf("%s (commit %s, %s, %s)", b.Version, b.Commit, b.Go, b.Platform)
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version and the commit",
		Long: `Print the version, the commit, and the Go release and platform of this build.
Between tags, the version holds the commit's time and hash. It ends in +dirty if
the work tree had changes.`,
		Args: cobra.NoArgs,
	}
	cmd.AddCommand(manPagesCommand())
	return withOutput(cmd, func(asJSON bool) error {
		build := thisBuild()
		return show(cmd, asJSON, build, fmt.Sprintln("nodevouch version", build), true)
	})
}
