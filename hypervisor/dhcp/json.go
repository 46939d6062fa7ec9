package dhcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/samber/lo"
)

// jsonDecoder reads a document entry by entry, so that each has its line.
type jsonDecoder struct {
	*plainJSON
	dec *json.Decoder
	// err is what ended the reading: a cut, or a syntax error.
	err error
}

// readJSON calls document with the decoder before the opening bracket.
func (r *reader) readJSON(src source, bracket string, document func(*jsonDecoder)) {
	c, stray := jsonStart(src, bracket)
	if c == nil {
		c = src.start()
	} else if stray.line > 0 {
		r.warn(stray, "text before the start of the document")
	}
	// Only Kea's documents are objects. A guest's text in libvirt's must open no file.
	p := &plainJSON{r: r, includes: bracket == "{", lines: []lineStart{{0, c.at}}}
	p.text = make([]byte, 0, len(src.text))
	p.lines = slices.Grow(p.lines, min(src.lastLine().line, maxJSONTokens))
	p.addAll(c)
	d := &jsonDecoder{plainJSON: p, dec: json.NewDecoder(bytes.NewReader(p.text))}
	if len(p.text) > 0 && r.err == nil {
		document(d)
	}
	switch {
	case c.cut, errors.Is(d.err, io.EOF), errors.Is(d.err, io.ErrUnexpectedEOF):
		r.truncated(src.lastLine(), "the file ends before a bracket, string or comment is closed")
	case d.err != nil:
		r.fail(fmt.Errorf("%s: not valid JSON: a bracket, colon or quote is missing or astray", d.at()))
	case d.dec.More():
		r.warn(d.at(), "text after the end of the document")
	}
}

func (p *plainJSON) position(offset int) position {
	next := sort.Search(len(p.lines), func(i int) bool { return p.lines[i].offset > offset })
	return p.lines[next-1].at
}

// at is where the next value starts, past the comma or colon before it.
func (d *jsonDecoder) at() position { return d.position(int(d.dec.InputOffset()) + 1) }

func (d *jsonDecoder) token() (token json.Token) {
	if d.err == nil {
		token, d.err = d.dec.Token()
	}
	return token
}

// items calls item for each item between a pair of brackets, which item must consume.
func (d *jsonDecoder) items(bracket json.Delim, item func()) {
	at := d.at()
	token := d.token()
	if token != bracket && token != nil {
		d.r.warn(at, "want "+bracket.String())
		item = d.skip
	}
	if _, opens := token.(json.Delim); !opens {
		return
	}
	for d.err == nil && d.r.err == nil && d.dec.More() {
		item()
	}
	d.token()
}

func (d *jsonDecoder) object(member func(key string)) {
	d.items('{', func() {
		key, _ := d.token().(string)
		member(key)
	})
}

func (d *jsonDecoder) skip() { decode[json.RawMessage](d) }

// decode reads the next value. It returns nil for null, and for one that it has warned of.
func decode[T any](d *jsonDecoder) (value *T) {
	if d.err != nil {
		return nil
	}
	at := d.at()
	err := d.dec.Decode(&value)
	switch wrongType, _ := errors.AsType[*json.UnmarshalTypeError](err); {
	case err == nil:
		return value
	case errors.Is(err, errNotScalar):
		d.r.warn(at, err.Error())
	case wrongType != nil && wrongType.Field != "":
		d.r.warn(at, "want another kind of value for "+wrongType.Field)
	case wrongType != nil:
		d.r.warn(at, "want { or [")
	default:
		d.err = err
	}
	return nil
}

// scalar is the text of a string, a number, true or false.
type scalar string

var errNotScalar = errors.New("want a string, a number, true or false")

func (s *scalar) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '{', '[':
		return errNotScalar
	case '"', 'n':
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}

func (d *jsonDecoder) scalar() string { return string(lo.FromPtr(decode[scalar](d))) }
