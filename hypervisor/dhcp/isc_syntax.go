package dhcp

import (
	"slices"
	"strconv"
	"strings"
)

// maxWords bounds what is kept of a statement. None that is read comes near it.
const maxWords = 1024

type iscWord struct {
	// text is a quoted string's content, still escaped.
	text   string
	quoted bool
}

// iscEnding is how a statement ended.
type iscEnding int

const (
	iscSimple iscEnding = iota // at a semicolon
	iscOpen                    // at an opening brace
	iscClose                   // a closing brace, with no words
	iscBroken                  // without its semicolon, or in an open string
	iscEOF
)

// iscStatement is valid until the scanner's next one.
type iscStatement struct {
	words  []iscWord
	ending iscEnding
	at     position
	// lines counts the lines that hold its words.
	lines int
}

// word returns a keyword or an unquoted value, in lower case.
func (s iscStatement) word(i int) string {
	if i >= len(s.words) || s.words[i].quoted {
		return ""
	}
	return strings.ToLower(s.words[i].text)
}

func (s iscStatement) is(ending iscEnding, keyword string, words int) bool {
	return s.ending == ending && len(s.words) == words && s.word(0) == keyword
}

// iscScanner splits dhcpd's files into statements.
type iscScanner struct {
	rest  string
	at    position
	last  iscStatement
	again bool
	// cut is set if the text ends within a statement or a string.
	cut bool
}

func newISCScanner(src source) *iscScanner {
	return &iscScanner{rest: src.text, at: position{src.path, 1}}
}

// unread makes next return the last statement again.
func (s *iscScanner) unread() { s.again = true }

func (s *iscScanner) next() iscStatement {
	if !s.again {
		s.last.words, s.last.lines = s.last.words[:0], 0
		s.last.ending = s.scan()
	}
	s.again = false
	return s.last
}

func (s *iscScanner) scan() iscEnding {
	for {
		newLine := s.skipSpace()
		started := len(s.last.words) > 0
		if !started {
			s.last.at = s.at
		}
		if s.rest == "" {
			s.cut = s.cut || started
			return iscEOF
		}
		var word iscWord
		switch s.rest[0] {
		case ';':
			s.rest = s.rest[1:]
			return iscSimple
		case '{':
			s.rest = s.rest[1:]
			return iscOpen
		case '}':
			if started {
				return iscBroken
			}
			s.rest = s.rest[1:]
			return iscClose
		case '"':
			var closed bool
			if word, closed = s.quoted(); !closed {
				return iscBroken
			}
		default:
			word.text = s.rest[:iscWordLen(s.rest)]
			if started && newLine && slices.Contains(iscLeaders, strings.ToLower(word.text)) {
				return iscBroken
			}
			s.rest = s.rest[len(word.text):]
		}
		if newLine || !started {
			s.last.lines++
		}
		if len(s.last.words) < maxWords {
			s.last.words = append(s.last.words, word)
		}
	}
}

// iscLeaders begin a new statement when they begin a line, so that a bad line
// does not take the next one with it.
var iscLeaders = strings.Fields(`host group subnet subnet6 shared-network include option hardware
	fixed-address fixed-address6 host-identifier use-host-decl-names deny ignore allow
	lease ia-na ia-ta ia-pd iaaddr authoring-byte-order server-duid authoritative default-lease-time`)

func iscWordLen(s string) int {
	if s[0] == ',' || s[0] == '=' {
		return 1
	}
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case ' ', '\t', '\r', '\n', ';', '{', '}', '"', '#', ',', '=':
			return i
		case '\\':
			// Were an escaped quote to open a string, each could start a search to the end.
			if i+1 < len(s) && s[i+1] != '\n' {
				i++
			}
		}
	}
	return len(s)
}

func (s *iscScanner) skipSpace() (newLine bool) {
	for s.rest != "" {
		n := 1
		switch s.rest[0] {
		case '\n':
			newLine = true
			s.at.line++
		case ' ', '\t', '\r':
		case '#':
			n = lineLen(s.rest)
		default:
			return newLine
		}
		s.rest = s.rest[n:]
	}
	return newLine
}

func lineLen(s string) int {
	if n := strings.IndexByte(s, '\n'); n >= 0 {
		return n
	}
	return len(s)
}

// quoted reads a string. One may span lines, but if its statement does not end
// with it, a quote is missing, and only the first line is given up.
func (s *iscScanner) quoted() (word iscWord, closed bool) {
	end := 1
	for end < len(s.rest) && s.rest[end] != '"' {
		if s.rest[end] == '\\' {
			end++
		}
		end++
	}
	if end >= len(s.rest) {
		s.cut = true
	} else if text, after := s.rest[1:end], s.rest[end+1:]; !strings.Contains(text, "\n") || strings.HasPrefix(after, ";") {
		s.at.line += strings.Count(text, "\n")
		s.rest = after
		return iscWord{text, true}, true
	}
	s.rest = s.rest[lineLen(s.rest):]
	return iscWord{}, false
}

// value returns a word's text with its escapes resolved.
func (w iscWord) value() string {
	if !w.quoted || !strings.Contains(w.text, `\`) {
		return strings.Clone(w.text)
	}
	var b strings.Builder
	for s := w.text; ; {
		before, after, _ := strings.Cut(s, `\`)
		b.WriteString(before)
		if after == "" {
			return b.String()
		}
		c, n := iscEscape(after)
		b.WriteByte(c)
		s = after[n:]
	}
}

// iscEscape reads what follows a backslash and returns its length.
func iscEscape(s string) (c byte, n int) {
	if i := strings.IndexByte("tnrb", s[0]); i >= 0 {
		return "\t\n\r\b"[i], 1
	}
	start, base := 0, 8
	if s[0] == 'x' {
		start, base = 1, 16
	}
	for n = min(3, len(s)); n > start; n-- {
		if v, err := strconv.ParseUint(s[start:n], base, 8); err == nil {
			return byte(v), n
		}
	}
	return s[0], 1
}

// bytes reads an id, which is a string or colon hex.
func (w iscWord) bytes() ([]byte, bool) {
	if w.quoted {
		return []byte(w.value()), true
	}
	return parseHex(w.text)
}

// iscParser walks the blocks of one file.
type iscParser struct {
	*iscScanner
	r     *reader
	depth int
}

// block calls each for the statements up to the closing brace, and reports
// whether that came. For a statement that opens a block, each must consume it.
// Records do not nest, so within one the start of another shows a lost brace.
func (p *iscParser) block(inRecord bool, each func(iscStatement)) (closed bool) {
	if p.depth++; p.depth > maxDepth {
		p.r.fail(tooDeepError(p.at))
	}
	defer func() { p.depth-- }()
	for p.r.err == nil {
		switch st := p.next(); {
		case st.ending == iscEOF:
			p.cut = true
			return false
		case st.ending == iscClose:
			return true
		case inRecord && (st.is(iscOpen, "host", 2) || isISCLease(st)):
			p.unread()
			return false
		default:
			each(st)
		}
	}
	return false
}

// skip consumes the block that a statement opens, if it opens one.
func (p *iscParser) skip(st iscStatement) {
	if st.ending == iscOpen {
		p.block(false, p.skip)
	}
}

// file calls each for the statements outside any block.
func (p *iscParser) file(each func(iscStatement)) {
	for p.r.err == nil {
		switch st := p.next(); st.ending {
		case iscEOF:
			return
		case iscClose:
			p.r.warn(st.at, "a closing brace closes nothing")
		default:
			each(st)
		}
	}
}

const iscBrokenWhy = "the statement lacks a semicolon or a closing quote"
