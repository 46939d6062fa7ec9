package dhcp

import (
	"encoding/json"
	"strings"
)

// encoding/json will not do here: Kea adds comments, trailing commas and
// includes, and one mistake or a cut must not cost the rest of the file.

type jsonKind byte

// A punctuation mark is its own kind.
const (
	jsonEnd jsonKind = iota
	jsonString
	// jsonWord is a number, true, false, null or a mistake.
	jsonWord
	jsonInclude
	jsonBad
)

type jsonToken struct {
	kind jsonKind
	text string
	at   position
}

type jsonLexer struct {
	rest string
	at   position
	// cut is set if the text ends inside a string, a comment or an include.
	cut bool
}

func newJSONLexer(src source) *jsonLexer {
	return &jsonLexer{rest: src.text, at: position{src.path, 1}}
}

func (l *jsonLexer) take(n int) string {
	text := l.rest[:n]
	l.rest = l.rest[n:]
	l.at.line += strings.Count(text, "\n")
	return text
}

// takeThrough takes the text up to the mark, and drops the mark.
func (l *jsonLexer) takeThrough(mark string) (string, bool) {
	end := strings.Index(l.rest, mark)
	if end < 0 {
		l.rest = ""
		return "", false
	}
	return l.take(end + len(mark))[:end], true
}

func (l *jsonLexer) next() jsonToken {
	for l.rest != "" {
		at := l.at
		switch c := l.rest[0]; {
		case c == '\n':
			l.at.line++
			l.rest = l.rest[1:]
		case c == ' ', c == '\t', c == '\r':
			l.rest = l.rest[1:]
		case c == '#', strings.HasPrefix(l.rest, "//"):
			l.takeThrough("\n")
		case strings.HasPrefix(l.rest, "/*"):
			l.take(2)
			_, closed := l.takeThrough("*/")
			l.cut = !closed
		case strings.HasPrefix(l.rest, "<?"):
			directive, closed := l.takeThrough("?>")
			if l.cut = !closed; closed {
				return includeToken(directive, at)
			}
		case c == '"':
			return l.quoted()
		case strings.IndexByte("{}[]:,", c) >= 0:
			l.rest = l.rest[1:]
			return jsonToken{kind: jsonKind(c), at: at}
		default:
			n := 1
			for n < len(l.rest) && strings.IndexByte(" \t\r\n{}[]:,\"#/<", l.rest[n]) < 0 {
				n++
			}
			return jsonToken{jsonWord, l.take(n), at}
		}
	}
	return jsonToken{at: l.at}
}

func includeToken(directive string, at position) jsonToken {
	name, ok := strings.CutPrefix(strings.TrimSpace(strings.TrimPrefix(directive, "<?")), "include")
	name = strings.TrimSpace(name)
	if !ok || len(name) < 3 || name[0] != '"' || strings.IndexAny(name[1:], "\"\n") != len(name)-2 {
		return jsonToken{kind: jsonBad, at: at}
	}
	return jsonToken{jsonInclude, name[1 : len(name)-1], at}
}

func (l *jsonLexer) quoted() jsonToken {
	at, escaped := l.at, false
	for i := 1; i < len(l.rest); i++ {
		switch l.rest[i] {
		case '\\':
			escaped = true
			i++
		case '\n':
			l.take(i)
			return jsonToken{kind: jsonBad, at: at}
		case '"':
			raw := l.take(i + 1)
			if !escaped {
				return jsonToken{jsonString, raw[1:i], at}
			}
			var text string
			if json.Unmarshal([]byte(raw), &text) != nil {
				return jsonToken{kind: jsonBad, at: at}
			}
			return jsonToken{jsonString, text, at}
		}
	}
	l.rest, l.cut = "", true
	return jsonToken{at: at}
}

// jsonStart finds the line on which a document opens, past one bad line.
func jsonStart(text string, open jsonKind) (offset int, ok bool) {
	opens := func(text string) bool {
		kind := newJSONLexer(source{text: text}).next().kind
		return kind == open || kind == jsonInclude
	}
	if opens(text) {
		return 0, true
	}
	lex := newJSONLexer(source{text: text})
	lex.next()
	lex.takeThrough("\n")
	return len(text) - len(lex.rest), opens(lex.rest)
}

// jsonParser walks a document without building it.
type jsonParser struct {
	r *reader
	// lexers has one entry for the document and one for each open include.
	lexers   []*jsonLexer
	includes bool
	tok      jsonToken
	depth    int
	// inArray is set if the innermost open container is an array.
	inArray bool
	// faults counts mistakes, so that a caller can drop the entry that held one.
	faults    int
	lastFault position
	torn      bool
}

// walkJSON calls document with the parser at the opening bracket.
func (r *reader) walkJSON(src source, open jsonKind, includes bool, document func(*jsonParser)) {
	lex := newJSONLexer(src)
	p := &jsonParser{r: r, lexers: []*jsonLexer{lex}, includes: includes}
	if offset, ok := jsonStart(src.text, open); ok && offset > 0 {
		p.fault(newJSONLexer(src).next().at, "text before the start of the document")
		lex.take(offset)
	}
	p.advance()
	if p.tok.kind != jsonEnd {
		document(p)
	}
	if p.tok.kind != jsonEnd {
		p.fault(p.tok.at, "text after the end of the document")
	}
	if p.torn || lex.cut {
		r.tear(src.lastLine(), "the file ends before a bracket, string or comment is closed")
	}
	for range p.lexers[1:] {
		r.leave()
	}
}

func (p *jsonParser) advance() {
	for p.r.err == nil {
		lex := p.lexers[len(p.lexers)-1]
		p.tok = lex.next()
		switch {
		case p.tok.kind == jsonInclude && p.includes:
			p.include()
		case p.tok.kind == jsonEnd && len(p.lexers) > 1:
			if lex.cut {
				p.faults++
				p.r.tear(lex.at, "the file ends before a string or comment is closed")
			}
			p.lexers = p.lexers[:len(p.lexers)-1]
			p.r.leave()
		default:
			return
		}
	}
	p.tok.kind = jsonEnd
}

func (p *jsonParser) include() {
	src, ok := p.r.loadIncluded(p.tok.at, includePath(p.tok.at, p.tok.text))
	if !ok {
		return
	}
	if !p.r.enter(src, keaConfig) {
		p.r.chargeRepeat(src.path, len(src.text))
	}
	p.lexers = append(p.lexers, newJSONLexer(src))
}

func (p *jsonParser) fault(at position, why string) {
	p.faults++
	// What a cut leaves behind is reported once, as the cut.
	if at != p.lastFault && !p.torn {
		p.lastFault = at
		p.r.warn(at, why)
	}
}

// container calls item for each item between a pair of brackets. It reports
// whether they were there and closed.
func (p *jsonParser) container(open, closing jsonKind, item func()) bool {
	if p.tok.kind != open {
		p.mismatch("want " + string(rune(open)))
		return false
	}
	if p.depth++; p.depth > maxDepth {
		p.r.fail(tooDeepError(p.tok.at))
	}
	isElement := p.inArray
	p.inArray = open == '['
	defer func() { p.depth, p.inArray = p.depth-1, isElement }()
	for p.advance(); ; {
		switch kind := p.tok.kind; {
		case kind == jsonEnd:
			p.torn = true
			return false
		case kind == closing:
			p.advance()
			return true
		case kind == '}', kind == ']', kind == '{' && open == '{' && isElement:
			// A bracket is lost. This one belongs to an outer container, or starts the next element.
			p.fault(p.tok.at, "want "+string(rune(closing)))
			p.r.file.Torn = true
			return false
		case kind == ',':
			p.advance()
		default:
			item()
		}
	}
}

func (p *jsonParser) array(element func()) { p.container('[', ']', element) }

// object calls member with the parser at each value, which member must consume.
func (p *jsonParser) object(member func(key string)) bool {
	return p.container('{', '}', func() {
		key := p.tok
		if key.kind != jsonString {
			p.mismatch("want a key in quotes")
			return
		}
		if p.advance(); p.tok.kind != ':' {
			p.torn = p.torn || p.tok.kind == jsonEnd
			p.fault(key.at, "want a colon after the key")
			return
		}
		p.advance()
		member(key.text)
	})
}

// scalar consumes a value and returns its text, which is empty for null.
func (p *jsonParser) scalar() string {
	tok := p.tok
	switch {
	case tok.kind == jsonWord && tok.text == "null":
		tok.text = ""
	case tok.kind == jsonString:
	case tok.kind == jsonWord && (tok.text == "true" || tok.text == "false" || allOf(tok.text, decimalDigits+"+-.eE")):
	default:
		p.mismatch("want a string, a number, true or false")
		return ""
	}
	p.advance()
	return tok.text
}

func (p *jsonParser) skip() {
	switch p.tok.kind {
	case '{':
		p.object(func(string) { p.skip() })
	case '[':
		p.array(p.skip)
	default:
		p.scalar()
	}
}

// mismatch reports and consumes a value of the wrong kind.
func (p *jsonParser) mismatch(why string) {
	p.torn = p.torn || p.tok.kind == jsonEnd
	p.fault(p.tok.at, why)
	switch p.tok.kind {
	case '{', '[':
		p.skip()
	case '}', ']', ',', jsonEnd:
	default:
		p.advance()
	}
}
