package snapshot

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// WriteJSON prints any value as every command does.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(printableWriter{w})
	encoder.SetIndent("", "  ")
	// A fix may be a command with a > or an & in it.
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printableWriter relies on an Encoder to write each value in one piece.
type printableWriter struct{ io.Writer }

func (w printableWriter) Write(text []byte) (int, error) {
	_, err := w.Writer.Write(PrintableJSON(text))
	return len(text), err
}

// PrintableJSON escapes what encoding/json leaves raw and a terminal would act
// on, such as C1 controls and changes of direction. The values stay the same.
func PrintableJSON(text []byte) []byte {
	if !slices.ContainsFunc(text, func(b byte) bool { return b > '~' }) {
		return text
	}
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
