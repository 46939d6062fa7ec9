package main

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"testing"
)

func TestEachMutantApplies(t *testing.T) {
	for _, m := range mutants {
		source, err := m.apply("../..")
		if err == nil {
			_, err = parser.ParseFile(token.NewFileSet(), m.file, source, parser.SkipObjectResolution)
		}
		if err != nil {
			t.Errorf("%s: %v", m, err)
		}
	}
}

func TestEachRuleHasAMutant(t *testing.T) {
	for _, rule := range []string{"rule 1", "rule 2", "rule 3", "rule 4", "rule 5", "rule 6", "rule 7", "kubelet rule"} {
		if _, err := choose("^" + rule + ": "); err != nil {
			t.Error(err)
		}
	}
}

func TestAPatternMustMatchAMutant(t *testing.T) {
	for _, pattern := range []string{"rule 8", "("} {
		if chosen, err := choose(pattern); err == nil {
			t.Errorf("choose(%q) = %v, want an error", pattern, chosen)
		}
	}
}

func TestTheTextMustBeInTheFileOnce(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "f"), []byte("a b b"), 0o600); err != nil {
		t.Fatal(err)
	}
	for from, want := range map[string]string{"a": "x b b", "b": "", "c": ""} {
		got, err := mutant{file: "f", from: from, to: "x"}.apply(root)
		if got != want || (err == nil) != (want != "") {
			t.Errorf("replacing %q gave %q and the error %v, want %q", from, got, err, want)
		}
	}
}
