package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// mutant takes one part of a rule out of the code.
type mutant struct {
	// rule is as docs/rules.md calls it, and effect says what goes wrong without that part.
	rule, effect string
	// The text from must be in the file exactly once, and to takes its place.
	file, from, to string
}

func (m mutant) String() string { return m.rule + ": " + m.effect }

// apply returns the source of the mutant's file with the change made. root is that of the repository.
func (m mutant) apply(root string) (string, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), m.from); n != 1 {
		return "", fmt.Errorf("%s has %q %d times and not once, so correct test/mutants/list.go", m.file, m.from, n)
	}
	return strings.Replace(string(source), m.from, m.to, 1), nil
}
