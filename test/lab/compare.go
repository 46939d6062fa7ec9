package lab

import (
	"slices"
	"strings"
)

// Reporter is the part of testing.T that notes a failure and goes on.
type Reporter interface {
	Helper()
	Errorf(format string, args ...any)
}

// ContainsAll reports whether text holds every part.
func ContainsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// Contains checks that a text holds each of the parts.
func Contains(t Reporter, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// Equal checks that two texts are the same.
func Equal(t Reporter, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
