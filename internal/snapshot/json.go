package snapshot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// WriteJSON prints any value as every command does.
func WriteJSON[T any](w io.Writer, value T) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	// A fix may be a command with a > or an & in it.
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(PrintableJSON(text.Bytes()))
	return err
}

// PrintableJSON escapes what encoding/json leaves raw and a terminal would act
// on, such as C1 controls and changes of direction. The values stay the same.
func PrintableJSON(text []byte) []byte {
	out := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if r <= '~' || unicode.IsPrint(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// Read reads what WriteJSON wrote. Of a stream, it takes the last
// whole snapshot. A byte order mark, as PowerShell leaves, is honoured.
func Read(r io.Reader) (Snapshot, error) {
	var last Snapshot
	decoder := json.NewDecoder(transform.NewReader(r, encoding.BOMOverride(encoding.UTF8.NewDecoder())))
	for {
		var s Snapshot
		// The version is the first key, so it is read even where the rest does not fit.
		err := decoder.Decode(&s)
		cutOff := errors.Is(err, io.ErrUnexpectedEOF)
		switch {
		case (cutOff || errors.Is(err, io.EOF)) && last.Hosts != nil:
			return last, nil
		case cutOff:
			return Snapshot{}, errors.New("it is cut off")
		case errors.Is(err, io.EOF):
			return Snapshot{}, errors.New("it is empty")
		case s.Version > snapshotVersion:
			return Snapshot{}, fmt.Errorf("its format is version %d, and this nodevouch reads version %d",
				s.Version, snapshotVersion)
		case err != nil || s.Hosts == nil:
			err = cmp.Or(err, errors.New(`it has no key "hosts"`))
			return Snapshot{}, fmt.Errorf("it is not the output of `nodevouch status -o json`: %w", err)
		}
		last = s
	}
}
