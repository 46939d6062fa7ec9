package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// WriteJSON prints any value as every command does.
func WriteJSON[T any](w io.Writer, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = w.Write(append(PrintableJSON(text), '\n'))
	}
	return err
}

// PrintableJSON escapes what encoding/json leaves raw and a terminal would act
// on, such as C1 controls and changes of direction. The values stay the same.
func PrintableJSON(text []byte) []byte {
	out := make([]byte, 0, len(text)+1)
	for {
		at := bytes.IndexFunc(text, func(r rune) bool { return r > '~' && !unicode.IsPrint(r) })
		if at < 0 {
			return append(out, text...)
		}
		r := bytes.Runes(text[at:min(at+4, len(text))])[0]
		out, text = append(out, text[:at]...), text[at+len(string(r)):]
		for _, unit := range utf16.Encode([]rune{r}) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
}

// Read reads what WriteJSON wrote. Of a stream, it takes the last
// whole snapshot. A byte order mark, as PowerShell leaves, is honoured.
func Read(r io.Reader) (Snapshot, error) {
	var last Snapshot
	decoder := json.NewDecoder(transform.NewReader(r, encoding.BOMOverride(encoding.UTF8.NewDecoder())))
	for {
		var version struct{ Version int }
		var raw json.RawMessage
		var s Snapshot
		err := decoder.Decode(&raw)
		cutOff := errors.Is(err, io.ErrUnexpectedEOF)
		switch {
		case (cutOff || errors.Is(err, io.EOF)) && last.Hosts != nil:
			return last, nil
		case cutOff:
			return Snapshot{}, errors.New("it is cut off")
		case errors.Is(err, io.EOF):
			return Snapshot{}, errors.New("it is empty")
		case err == nil && json.Unmarshal(raw, &version) == nil && version.Version > snapshotVersion:
			return Snapshot{}, fmt.Errorf("its format is version %d, and this nodevouch reads version %d", version.Version, snapshotVersion)
		case err == nil:
			err = json.Unmarshal(raw, &s)
		}
		if err == nil && s.Hosts == nil {
			err = errors.New(`it has no key "hosts"`)
		}
		if err != nil {
			return Snapshot{}, fmt.Errorf("it is not the output of `nodevouch status -o json`: %w", err)
		}
		last = s
	}
}
