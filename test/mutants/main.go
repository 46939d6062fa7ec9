// Command mutants shows that the simulation notices when a rule is missing. It takes each part of each rule out of
// the code in turn, and exits 1 unless the simulation then finds a fault in its default labs. It changes no file,
// since the compiler gets each mutant as an overlay.
//
// Run it from the root of the repository. With -run, only the mutants whose names match are tried.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"
)

func main() {
	pattern := flag.String("run", "", "try only the mutants whose names match this regular expression")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "mutants: unexpected arguments %q\n", flag.Args())
		os.Exit(2)
	}
	if err := run(*pattern); err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func run(pattern string) error {
	chosen, err := choose(pattern)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "nodevouch-mutants-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	// A simulation that fails anyway would seem to catch every mutant.
	fault, err := simulate(ctx, dir, nil)
	if err != nil {
		return err
	}
	if fault != "" {
		return errors.New("the simulation fails with no mutant:\n" + fault)
	}

	failed := 0
	for _, m := range chosen {
		err := try(ctx, dir, m)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			failed++
			fmt.Printf("FAIL    %s: %v\n", m, err)
			continue
		}
		fmt.Printf("caught  %s\n", m)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d were not caught", failed, len(chosen))
	}
	fmt.Printf("The simulation caught %d of %[1]d.\n", len(chosen))
	return nil
}

// choose returns the mutants whose names match, of which there must be one at least.
func choose(pattern string) (chosen []mutant, _ error) {
	matcher, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	for _, m := range mutants {
		if matcher.MatchString(m.String()) {
			chosen = append(chosen, m)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no mutant matches %q", pattern)
	}
	return chosen, nil
}

// try returns nil if the simulation catches the mutant.
func try(ctx context.Context, dir string, m mutant) error {
	source, err := m.apply(".")
	if err != nil {
		return err
	}
	fault, err := simulate(ctx, dir, &replacement{file: m.file, source: source})
	if err == nil && fault == "" {
		return errors.New("the simulation still passes")
	}
	return err
}
