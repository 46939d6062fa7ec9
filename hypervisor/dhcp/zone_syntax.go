package dhcp

import (
	"fmt"
	"iter"
	"strings"
)

// zoneStatement is one record or directive of a zone file, without its comments,
// parentheses and quotes.
type zoneStatement struct {
	at position
	// indented is set for a record that has the owner of the one before it.
	indented bool
	fields   []string
}

// maxZoneFields bounds what is kept of a statement. Those that are read have under ten.
const maxZoneFields = 32

// zoneStatements splits a zone file as BIND does, until the read stops.
//
// Package dns can parse a whole file, but it joins the unindented lines between
// parentheses into one word, expands every $GENERATE, and quotes the text in its errors.
func (r *reader) zoneStatements(src source) iter.Seq[zoneStatement] {
	return func(yield func(zoneStatement) bool) {
		for c := src.start(); c.rest != "" && r.err == nil; {
			st, err := c.nextZoneStatement()
			r.fail(err)
			if err == nil && len(st.fields) > 0 && !yield(st) {
				return
			}
		}
	}
}

func (c *cursor) nextZoneStatement() (zoneStatement, error) {
	st := zoneStatement{at: c.at, indented: c.rest[0] == ' ' || c.rest[0] == '\t'}
	open := 0
	for c.rest != "" {
		switch c.rest[0] {
		case '\n':
			c.take(1)
			if open == 0 {
				return st, nil
			}
		case ' ', '\t', '\r':
			c.take(1)
		case ';':
			c.takeLine()
		case '(':
			c.take(1)
			open++
		case ')':
			c.take(1)
			open--
			if open < 0 {
				return st, fmt.Errorf("%s: a closing parenthesis closes nothing", c.at)
			}
		case '"':
			n := quotedLen(c.rest)
			if n == 0 || strings.Contains(c.rest[:n], "\n") {
				return st, fmt.Errorf("%s: a string lacks its closing quote", c.at)
			}
			st.add(c.take(n)[1 : n-1])
		default:
			st.add(c.take(zoneWordLen(c.rest)))
		}
	}
	if open > 0 {
		return st, fmt.Errorf("%s: a parenthesis is never closed", st.at)
	}
	return st, nil
}

func (st *zoneStatement) add(field string) {
	if len(st.fields) < maxZoneFields {
		st.fields = append(st.fields, field)
	}
}

func zoneWordLen(s string) int {
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case ' ', '\t', '\r', '\n', ';', '(', ')', '"':
			return i
		case '\\':
			i++
		}
	}
	return len(s)
}
