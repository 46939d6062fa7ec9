package dhcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"
)

// Kea's configuration is JSON with comments, includes and spare commas. This file
// turns it into plain JSON for encoding/json, and remembers where each part came from.

// nextJSON returns a token as it is written, or "" at the end. It skips Kea's comments.
func (c *cursor) nextJSON() (string, position) {
	for c.skipSpace(); c.rest != ""; c.skipSpace() {
		at := c.at
		switch first := c.rest[0]; {
		case strings.HasPrefix(c.rest, "//"):
			c.takeLine()
		case strings.HasPrefix(c.rest, "/*"):
			c.take(2)
			c.takeThrough("*/")
		case strings.HasPrefix(c.rest, "<?"):
			return c.takeThrough("?>"), at
		case first == '"':
			n := quotedLen(c.rest)
			if n == 0 || strings.Contains(c.rest[:n], "\n") {
				return c.takeThrough("\n"), at
			}
			return c.take(n), at
		case strings.IndexByte("{}[]:,", first) >= 0:
			return c.take(1), at
		default:
			if n := strings.IndexAny(c.rest[1:], " \t\r\n{}[]:,\"#/<"); n >= 0 {
				return c.take(1 + n), at
			}
			return c.take(len(c.rest)), at
		}
	}
	return "", c.at
}

// takeThrough takes the text up to and including the mark. Without one, the text is cut off.
func (c *cursor) takeThrough(mark string) string {
	if n := strings.Index(c.rest, mark); n >= 0 {
		return c.take(n + len(mark))
	}
	c.rest = ""
	c.cut = true
	return ""
}

// keaStart returns a cursor at the start of the document, and the position of the one line
// of other text that may come before it. The cursor is nil if no document starts there.
func keaStart(src source) (c *cursor, skipped position) {
	c = src.start()
	for range 2 {
		start := *c
		token, at := c.nextJSON()
		if token == "{" || strings.HasPrefix(token, "<?") {
			return &start, skipped
		}
		skipped = at
		c.takeLine()
	}
	return nil, position{}
}

// keaText is a configuration with its includes, as plain JSON.
type keaText struct {
	r    *reader
	json []byte
	// lines says where in json each line of the files starts.
	lines         []lineStart
	depth, tokens int
}

type lineStart struct {
	offset int
	at     position
}

// keaObject is in each object of the plain JSON, since encoding/json does not tell where a value was.
type keaObject struct {
	Offset int `json:"@offset"`
}

var keaInclude = regexp.MustCompile(`^<\?\s*include\s*"([^"\n]+)"\s*\?>$`)

// keaPlainText fails the read unless the result is valid JSON.
func (r *reader) keaPlainText(src source) *keaText {
	c, skipped := keaStart(src)
	if c == nil {
		c = src.start()
	} else if skipped.line > 0 {
		r.warn(skipped, "text before the start of the document")
	}
	t := &keaText{r: r, lines: []lineStart{{0, c.at}}}
	t.addFile(c)
	if r.err == nil {
		r.fail(t.syntaxError())
	}
	return t
}

func (t *keaText) addFile(c *cursor) {
	for token, at := c.nextJSON(); token != "" && t.r.err == nil; token, at = c.nextJSON() {
		if parts := keaInclude.FindStringSubmatch(token); parts != nil {
			t.include(at, parts[1])
		} else {
			t.add(token, at)
		}
	}
	if c.cut {
		t.r.fail(fmt.Errorf("%s: a string, a comment or an include is never closed", c.at))
	}
}

func (t *keaText) include(at position, name string) {
	read := false
	t.r.include(at, includePath(at, name), func(src source) {
		read = true
		t.r.countRepeat(src.id, len(src.text))
		t.addFile(src.start())
	})
	if !read && t.endsWith(":") {
		// This user may not open the file, and the rest is used without that value.
		t.add("null", at)
	}
}

func (t *keaText) endsWith(token string) bool { return bytes.HasSuffix(t.json, []byte(token+" ")) }

func (t *keaText) endsWithItem() bool { return len(t.json) > 0 && !t.endsWith("[") && !t.endsWith(":") }

func (t *keaText) add(token string, at position) {
	t.tokens++
	t.r.check(t.tokens, maxJSONTokens, "words and brackets")
	if token == "," {
		// Kea allows spare commas, so the file's own are dropped, and one is written between any two items.
		return
	}
	closes := token == "}" || token == "]"
	startsItem := !closes && token != ":"
	if startsItem && t.endsWithItem() {
		t.json = append(t.json, ',')
	}
	if t.lines[len(t.lines)-1].at != at {
		t.lines = append(t.lines, lineStart{len(t.json), at})
	}
	switch {
	case token == "{":
		token = fmt.Sprintf(`{"@offset":%d`, len(t.json))
		t.depth++
	case token == "[":
		t.depth++
	case closes:
		t.depth--
	case token[0] == '"':
		token = strings.ReplaceAll(token, "\t", `\t`)
	case startsItem:
		token = asJSONNumber(token)
	}
	t.r.checkDepth(at, t.depth)
	t.json = append(append(t.json, token...), ' ')
}

// asJSONNumber respells the numbers that Kea takes and JSON does not, such as 0400 and .5.
// It returns any other word as it is.
func asJSONNumber(word string) string {
	number, err := strconv.ParseFloat(word, 64)
	if err != nil || json.Valid([]byte(word)) {
		return word
	}
	return strconv.FormatFloat(number, 'g', -1, 64)
}

func (t *keaText) position(offset int) position {
	next := sort.Search(len(t.lines), func(i int) bool { return t.lines[i].offset > offset })
	return t.lines[max(0, next-1)].at
}

// syntaxError returns nil if the text is valid JSON. It does not quote the text, which may hold a password.
func (t *keaText) syntaxError() error {
	err := json.Unmarshal(t.json, new(struct{}))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok || len(t.json) == 0 {
		return nil
	}
	why := "a bracket, colon or quote is missing or out of place"
	if int(syntax.Offset) >= len(t.json) && t.depth > 0 {
		why = "the file ends before a bracket is closed"
	}
	return fmt.Errorf("%s: not valid JSON: %s", t.position(int(syntax.Offset)-1), why)
}
