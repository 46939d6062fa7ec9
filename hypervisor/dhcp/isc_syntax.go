package dhcp

import (
	"slices"
	"strconv"
	"strings"
)

// maxWords bounds what is kept of a statement. The longest one that is read is a list of
// addresses and commas, and this leaves room to see that such a list is past its limit.
const maxWords = 2 * (maxHostAddresses + 1)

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
	// tooLong is set if it has more words than were kept.
	tooLong bool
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

func (s iscStatement) opens(keywords ...string) bool {
	return s.ending == iscOpen && slices.Contains(keywords, s.word(0))
}

// iscScanner splits dhcpd's files into statements.
type iscScanner struct {
	*cursor
	last iscStatement
	// again makes next return the last statement once more.
	again bool
}

func (s *iscScanner) next() iscStatement {
	if !s.again {
		s.last = iscStatement{words: s.last.words[:0]}
		s.last.ending = s.scan()
	}
	s.again = false
	return s.last
}

func (s *iscScanner) scan() iscEnding {
	for {
		line := s.at.line
		s.skipSpace()
		newLine := s.at.line > line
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
			s.take(1)
			return iscSimple
		case '{':
			s.take(1)
			return iscOpen
		case '}':
			if started {
				return iscBroken
			}
			s.take(1)
			return iscClose
		case '"':
			word = s.quoted()
			if !word.quoted {
				return iscBroken
			}
		default:
			word.text = s.rest[:iscWordLen(s.rest)]
			if started && newLine && slices.Contains(iscStartWords, strings.ToLower(word.text)) {
				return iscBroken
			}
			s.take(len(word.text))
		}
		if newLine || !started {
			s.last.lines++
		}
		if len(s.last.words) < maxWords {
			s.last.words = append(s.last.words, word)
		} else {
			s.last.tooLong = true
		}
	}
}

// iscStartWords begin a new statement when they begin a line, so that a bad line
// does not take the next one with it.
var iscStartWords = strings.Fields(`host group subnet subnet6 shared-network include option hardware
	fixed-address fixed-address6 host-identifier use-host-decl-names deny ignore allow
	lease ia-na ia-ta ia-pd iaaddr authoring-byte-order server-duid authoritative default-lease-time`)

func iscWordLen(s string) int {
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case ' ', '\t', '\r', '\n', ';', '{', '}', '"', '#', ',', '=':
			// A comma or an equals sign is a word by itself.
			return max(i, 1)
		case '\\':
			// Were an escaped quote to open a string, each could start a search to the end.
			if i+1 < len(s) && s[i+1] != '\n' {
				i++
			}
		}
	}
	return len(s)
}

// quoted reads a string. One may span lines, but if its statement does not end
// with it, a quote is missing, and only the first line is given up.
func (s *iscScanner) quoted() iscWord {
	n := quotedLen(s.rest)
	if n == 0 {
		s.cut = true
	} else if !strings.Contains(s.rest[:n], "\n") || strings.HasPrefix(s.rest[n:], ";") {
		return iscWord{s.take(n)[1 : n-1], true}
	}
	s.takeLine()
	return iscWord{}
}

// value returns a word's text with its escapes resolved.
func (w iscWord) value() string {
	var b []byte
	for s := w.text; s != ""; {
		c, n := s[0], 1
		if c == '\\' && w.quoted {
			c, n = iscEscape(s)
		}
		b = append(b, c)
		s = s[n:]
	}
	return string(b)
}

// iscEscape reads the escape that s starts with, and returns its length.
func iscEscape(s string) (c byte, n int) {
	if i := strings.IndexByte("tnrb", s[1]); i >= 0 {
		return "\t\n\r\b"[i], 2
	}
	start, base := 1, 8
	if s[1] == 'x' {
		start, base = 2, 16
	}
	for n = min(4, len(s)); n > start; n-- {
		if v, err := strconv.ParseUint(s[start:n], base, 8); err == nil {
			return byte(v), n
		}
	}
	return s[1], 2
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
	iscScanner
	r     *reader
	depth int
}

func (r *reader) newISCParser(src source, depth int) *iscParser {
	return &iscParser{iscScanner{cursor: src.start()}, r, depth}
}

// block calls each for the statements up to the closing brace, and reports
// whether that came. For a statement that opens a block, each must consume it.
// Records do not nest, so within one the start of another shows a lost brace.
func (p *iscParser) block(inRecord bool, each func(iscStatement)) (closed bool) {
	p.depth++
	p.r.checkDepth(p.at, p.depth)
	defer func() { p.depth-- }()
	for p.r.err == nil {
		switch st := p.next(); {
		case st.ending == iscEOF:
			p.cut = true
			return false
		case st.ending == iscClose:
			return true
		case inRecord && (st.is(iscOpen, "host", 2) || isISCLease(st)):
			p.again = true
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
