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

func inputOf(cmd *cobra.Command) config.Input {
	in := config.NewInput(cmd.Flags(), os.Environ())
	if os.Getenv("SUDO_USER") != "" {
		if caller, err := service.Caller(); err == nil && caller.Sudo {
			in.SudoHome = caller.Home
		}
	}
	return in
}

// loadSettings ends on a signal, even while the config file is a pipe that nobody writes.
func loadSettings(cmd *cobra.Command, withCluster bool) (config.Config, error) {
	cfg, err := userfile.Await(cmd.Context(), func() (config.Config, error) {
		cfg, err := readSettings(cmd)
		if err == nil {
			cfg, err = chooseCluster(cmd, cfg)
		}
		// A daemon is told nothing, since it may be that very service with an edited unit.
		mayDisagree := withCluster && !isDaemon(cmd, cfg) && !cmd.Flags().Changed("from") && cfg.Hosts.Service == ""
		if err == nil && mayDisagree {
			cfg.Warnings = append(cfg.Warnings, service.Disagreements(cmd.Context(), cfg)...)
		}
		return cfg, err
	})
	if cmd.Context().Err() != nil {
		return cfg, failed(cmd, errors.New("interrupted while reading the settings"))
	}
	return cfg, err
}

// readSettings takes those of a service if the command names one, or implies one.
func readSettings(cmd *cobra.Command) (config.Config, error) {
	if !cmd.Flags().Changed(serviceFlag) {
		return readImpliedSettings(cmd)
	}
	name, err := service.ParseName(cmd.Flags().Lookup(serviceFlag).Value.String())
	if err != nil {
		return config.Config{}, fmt.Errorf("--service: %w", err)
	}
	installed, cfg, err := readService(cmd, name)
	if err != nil {
		return cfg, err
	}
	return cfg, installed.Export()
}

// readImpliedSettings is for a command that names no service.
func readImpliedSettings(cmd *cobra.Command) (config.Config, error) {
	cfg, err := inputOf(cmd).Load()
	if err != nil {
		return cfg, err
	}
	name, err := chooseService(cmd, cfg)
	if name == "" {
		return cfg, err
	}
	// A service's settings leave variables out, and the cluster may have been named by one.
	if cfg.Cluster != "" {
		if err := cmd.Flags().Set("cluster", cfg.Cluster); err != nil {
			return cfg, err
		}
	}
	installed, cfg, err := readImpliedService(cmd, name)
	if err != nil {
		return cfg, err
	}
	// From here on, all is as if the flag had been given. A later read then checks no owner, so this comes last.
	if err := cmd.Flags().Set(serviceFlag, string(name)); err != nil {
		return cfg, err
	}
	return cfg, installed.Export()
}

// readImpliedService refuses a service whose files another user can change, since nobody has asked for it.
func readImpliedService(cmd *cobra.Command, name service.Name) (service.Installed, config.Config, error) {
	installed, cfg, err := readService(cmd, name)
	if err != nil {
		return installed, cfg, err
	}
	return installed, cfg, installed.CheckOwners(cfg)
}

func readService(cmd *cobra.Command, name service.Name) (installed service.Installed, cfg config.Config, err error) {
	installed, err = service.Find(name)
	if err == nil {
		cfg, err = inputOf(cmd).Over(installed.Input).Load()
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return installed, cfg, fmt.Errorf("--service %s: %w; run this with sudo", name, err)
	case err != nil:
		return installed, cfg, fmt.Errorf("--service %s: %w", name, err)
	}
	cfg.Hosts.Service = string(name)
	return installed, cfg, nil
}
