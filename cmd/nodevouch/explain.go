package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain NAME",
		Short: "Show the evidence about a CSR, node or domain, each check, and the fix",
		Long: `Show the evidence about a CSR, node or domain with its sources, each check that
passed or failed, and the flag or command that would fix it. A MAC or an address
will do as NAME too. For a guest that has not joined, it shows the last lines of
its console, which may hold secrets. It changes nothing and needs no running daemon.

From a report directory, it also shows each reason that held the node up earlier,
even if the lab is gone.`,
		Example: `  nodevouch explain worker-1
  nodevouch explain csr-x7k2p
  nodevouch explain worker-1 --from report`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("explain takes the name of one CSR, node or domain")
			}
			return nil
		},
	}
	cmd.Flags().String("from", "",
		"work offline on this `SNAPSHOT`: the output of status -o json, a report directory, or - for standard input")
	return withRunFlags(cmd, explain)
}

func explain(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) (err error) {
	var s snapshot.Snapshot
	from := cmd.Flags().Lookup("from")
	if from.Changed {
		s, err = awaitSnapshot(cmd, from.Value.String())
	} else {
		s, err = takeSnapshot(cmd, cfg, log, (*daemon.Daemon).ShowWithProofs)
	}
	if err != nil {
		return err
	}
	about := s.About(cmd.Flags().Arg(0))
	// What was wrong when a snapshot was taken is not wrong with reading it.
	ok := about.Found && (from.Changed || len(s.Problems) == 0)
	return show(cmd, cfg.JSON, about.Snapshot, screen.Explanation(about, styleOf(cmd)), ok)
}

// awaitSnapshot lets Ctrl-C end a read from a pipe or the keyboard.
func awaitSnapshot(cmd *cobra.Command, path string) (snapshot.Snapshot, error) {
	read := func() (snapshot.Snapshot, error) { return readSnapshot(path, cmd.InOrStdin()) }
	select {
	case result := <-lo.Async2(read):
		return result.Unpack()
	case <-cmd.Context().Done():
		return snapshot.Snapshot{}, errInterrupted
	}
}

func readSnapshot(path string, in io.Reader) (s snapshot.Snapshot, err error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() && path != "-" {
		path = filepath.Join(path, publish.SnapshotFile)
	}
	if path == "-" {
		s, err = snapshot.Read(in)
	} else {
		s, err = snapshot.ReadFile(path)
	}
	if err != nil {
		return s, usageError{fmt.Errorf("--from %s: %w", path, err)}
	}
	return s, nil
}
