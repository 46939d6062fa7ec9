package dhcp

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// nextJSON returns a token as it is written, or "" at the end. It skips commas,
// since Kea allows spare ones, and Kea's comments.
func (c *cursor) nextJSON() (string, position) {
	for c.skipSpace(); c.rest != ""; c.skipSpace() {
		at := c.at
		switch first := c.rest[0]; {
		case first == ',':
			c.take(1)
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
		case strings.IndexByte("{}[]:", first) >= 0:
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

// takeThrough takes the text up to and with the mark. Without one, it is cut.
func (c *cursor) takeThrough(mark string) string {
	if n := strings.Index(c.rest, mark); n >= 0 {
		return c.take(n + len(mark))
	}
	c.rest = ""
	c.cut = true
	return ""
}

// jsonStart returns a cursor at the start of the document, which may follow one
// stray line. It returns nil if nothing starts with that bracket.
func jsonStart(src source, bracket string) (c *cursor, stray position) {
	c = src.start()
	for range 2 {
		start := *c
		token, at := c.nextJSON()
		if token == bracket || bracket == "{" && strings.HasPrefix(token, "<?") {
			return &start, stray
		}
		stray = at
		c.takeLine()
	}
	return nil, position{}
}

// plainJSON is a document as encoding/json takes it. An entry with a typing
// error is left out, so that it does not cost the rest of the file.
type plainJSON struct {
	r        *reader
	includes bool
	text     []byte
	// lines says where in text each line of the files starts.
	lines []lineStart
	// open holds the offsets of the brackets that are not closed yet.
	open []int
	// entry is the offset of the last opening brace.
	entry  int
	tokens int
}

type lineStart struct {
	offset int
	at     position
}

var keaInclude = regexp.MustCompile(`^<\?\s*include\s*"([^"\n]+)"\s*\?>$`)

func (p *plainJSON) addAll(c *cursor) {
	for token, at := c.nextJSON(); token != "" && p.r.err == nil; token, at = c.nextJSON() {
		if p.includes && keaInclude.MatchString(token) {
			p.include(at, keaInclude.FindStringSubmatch(token)[1])
		} else {
			p.add(token, at)
		}
	}
}

func (p *plainJSON) include(at position, name string) {
	read := false
	p.r.include(at, includePath(at, name), func(src source) {
		read = true
		p.addIncluded(src)
	})
	if !read && bytes.HasSuffix(p.text, []byte(":")) {
		p.add("null", at)
	}
}

func (p *plainJSON) addIncluded(src source) {
	p.r.countRepeat(src.id, len(src.text))
	c := src.start()
	p.addAll(c)
	if c.cut {
		p.r.truncated(src.lastLine(), "the file ends before a string or comment is closed")
	}
}

func (p *plainJSON) add(token string, at position) {
	p.tokens++
	p.r.check(p.tokens, maxJSONTokens, "words and brackets")
	if token == "{" && p.inEntry() && !bytes.HasSuffix(p.text, []byte(":")) {
		p.r.truncated(at, "want } before the next entry")
		p.dropEntry()
	}
	if n := len(p.text); n > 0 && !strings.Contains("{[:", string(p.text[n-1])) && !strings.Contains("}]:", token) {
		p.text = append(p.text, ',')
	}
	if p.lines[len(p.lines)-1].at != at {
		p.lines = append(p.lines, lineStart{len(p.text), at})
	}
	switch token[0] {
	case '{':
		p.entry = len(p.text)
		fallthrough
	case '[':
		p.open = append(p.open, len(p.text))
		p.r.checkDepth(at, len(p.open))
	case '}', ']':
		if p.inEntry() && !json.Valid(append(p.text[p.entry:], token...)) {
			p.r.warn(p.position(p.entry), "the entry is not valid JSON")
			p.dropEntry()
			return
		}
		p.open = p.open[:max(0, len(p.open)-1)]
	case ':':
	case '"':
		if strings.HasSuffix(token, "\n") {
			p.r.warn(at, "a string lacks its closing quote")
		}
		token = strings.ReplaceAll(token, "\t", `\t`)
	default:
		if !json.Valid([]byte(token)) {
			// No key that is read takes this, so the word matters only under such a key.
			token = "[[]]"
		}
	}
	p.text = append(p.text, token...)
}

// inEntry reports whether the innermost bracket is of an object that holds no other.
func (p *plainJSON) inEntry() bool { return len(p.open) > 1 && p.open[len(p.open)-1] == p.entry }

// dropEntry puts null in the entry's place, and keeps the offsets after it true.
func (p *plainJSON) dropEntry() {
	copy(p.text[p.entry:], bytes.Repeat([]byte(" "), len(p.text)-p.entry))
	p.text = append(p.text, "null"...)
	p.open = p.open[:len(p.open)-1]
}
