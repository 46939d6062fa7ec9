package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/service"
	"github.com/nodevouch/nodevouch/internal/userfile"
)

const serviceFlag = "service"

func inputOf(cmd *cobra.Command) config.Input { return config.NewInput(cmd.Flags(), os.Environ()) }

// loadSettings ends on a signal, even while the config file is a pipe that nobody writes.
func loadSettings(cmd *cobra.Command, withCluster bool) (config.Config, error) {
	cfg, err := userfile.Await(cmd.Context(), func() (config.Config, error) {
		if flag := cmd.Flags().Lookup(serviceFlag); flag.Changed {
			return loadService(cmd, flag.Value.String())
		}
		cfg, err := inputOf(cmd).Load()
		// A daemon is told nothing, since it may be that very service with an edited unit.
		isDaemon := cmd.Name() == "run" && !cfg.Once
		if err == nil && withCluster && !isDaemon && !cmd.Flags().Changed("from") {
			cfg.Warnings = append(cfg.Warnings, service.Disagreements(cmd.Context(), cfg)...)
		}
		return cfg, err
	})
	if cmd.Context().Err() != nil {
		return cfg, failed(cmd, errors.New("interrupted while reading the settings"))
	}
	return cfg, err
}

func loadService(cmd *cobra.Command, text string) (cfg config.Config, err error) {
	name, err := service.ParseName(text)
	if err != nil {
		return cfg, fmt.Errorf("--service: %w", err)
	}
	installed, err := service.Find(name)
	if err == nil {
		cfg, err = inputOf(cmd).Over(installed.Input).Load()
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return cfg, fmt.Errorf("--service %s: %w; run this with sudo", name, err)
	case err != nil:
		return cfg, fmt.Errorf("--service %s: %w", name, err)
	}
	cfg.Hosts.Service = string(name)
	return cfg, installed.Export()
}
