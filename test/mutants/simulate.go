package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// replacement is the source that the compiler is to read in place of a file.
type replacement struct{ file, source string }

// simulate builds the simulation in dir and runs it. It returns the account of the first fault, or "" if there is none.
// r may be nil, for the code as it is.
func simulate(ctx context.Context, dir string, r *replacement) (fault string, _ error) {
	binary := filepath.Join(dir, "simulation.test")
	args := []string{"test", "-c", "-vet=off", "-ldflags=-w", "-o", binary}
	if r != nil {
		overlay, err := r.writeOverlay(dir)
		if err != nil {
			return "", err
		}
		args = append(args, "-overlay", overlay)
	}
	build := exec.CommandContext(ctx, "go", append(args, "./test/simulation")...)
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the simulation does not compile: %w\n%s", err, output)
	}

	test := exec.CommandContext(ctx, binary, "-test.run", "^TestSimulation$", "-test.timeout", "10m", "-until-fault")
	output, err := test.CombinedOutput()
	// A test that fails exits 1. A panic or a time-out exits 2, and shows nothing about the simulation's checks.
	if exit, hasExited := errors.AsType[*exec.ExitError](err); hasExited && exit.ExitCode() == 1 {
		return string(output), nil
	}
	if err != nil {
		return "", fmt.Errorf("the simulation did not finish: %w\n%s", err, output)
	}
	return "", nil
}

// writeOverlay returns the path of a file for the go command's -overlay.
func (r *replacement) writeOverlay(dir string) (string, error) {
	source, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	text, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{r.file: source}})
	if err != nil {
		return "", err
	}
	return overlay, errors.Join(os.WriteFile(source, []byte(r.source), 0o600), os.WriteFile(overlay, text, 0o600))
}
