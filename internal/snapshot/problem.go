package snapshot

import (
	"errors"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Problem is something that could not be read, chosen or written. JSON has it as one line
// of text, so a problem that was read from a file has all of that line in Found.
type Problem inventory.Problem

func newProblem(p inventory.Problem) Problem { return Problem(p) }

// ProblemOf makes a problem of an error. It has the error's words, and the kind and the
// source of the first problem that the error wraps.
func ProblemOf(err error) inventory.Problem {
	wrapped, _ := errors.AsType[inventory.Problem](err)
	return inventory.Problem{Kind: wrapped.Kind, Source: wrapped.Source, Found: err.Error(), Cause: err}
}

// String returns what was found, and then the fix.
func (p Problem) String() string { return inventory.Problem(p).WithFix() }

// Key is the same for two attempts that fail in the same way. Words count only where no error is behind them.
func (p Problem) Key() string {
	if p.Kind == "" || p.Cause == nil {
		return p.String()
	}
	return inventory.ErrorKey(inventory.Problem(p))
}

// MarshalText implements [encoding.TextMarshaler].
func (p Problem) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Problem) UnmarshalText(text []byte) error {
	*p = Problem{Found: string(text)}
	return nil
}

// ProblemLines has a line of text for each problem.
func (s Snapshot) ProblemLines() []string { return each(s.Problems, Problem.String) }
