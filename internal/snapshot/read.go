package snapshot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/samber/lo"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on a snapshot that is read. An entry takes up to 400 bytes of memory,
// however short its text.
const (
	maxBytes      = 64 << 20
	maxListLength = 100_000
	maxEntries    = 1_000_000
	maxNesting    = 100
)

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", maxBytes>>20)

// ReadFile is Read for a file. It does not begin to read one that is too large.
func ReadFile(path string) (Snapshot, error) {
	file, err := os.Open(path)
	if err != nil {
		return Snapshot{}, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > maxBytes {
		return Snapshot{}, errTooLarge
	}
	return Read(file)
}

// Read reads what WriteJSON wrote. Of a stream, it takes the last
// whole snapshot. A byte order mark, as PowerShell leaves, is honoured.
func Read(r io.Reader) (Snapshot, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	switch {
	case err != nil:
		return Snapshot{}, err
	case len(text) > maxBytes:
		return Snapshot{}, errTooLarge
	case !bytes.HasPrefix(text, []byte("{")):
		text, _, _ = transform.Bytes(encoding.BOMOverride(transform.Nop), text)
	}
	text, err = lastValue(bytes.TrimSpace(text))
	if err != nil {
		return Snapshot{}, err
	}
	var s Snapshot
	// The version is read even where the rest does not fit.
	err = json.Unmarshal(text, &s)
	switch {
	case s.Version > snapshotVersion:
		return Snapshot{}, fmt.Errorf("its format is version %d, and this nodevouch reads version %d",
			s.Version, snapshotVersion)
	case err != nil || s.Hosts == nil:
		err = cmp.Or(err, errors.New(`it has no key "hosts"`))
		return Snapshot{}, fmt.Errorf("it is not the output of `nodevouch status -o json`: %w", err)
	}
	return s, nil
}

// lastValue finds the last whole value in a stream, and holds it to the limits
// before any memory is spent on it. What is no JSON is left for the decoder to name.
func lastValue(text []byte) ([]byte, error) {
	// commas has a count for each list or object that is open, or -1 for an object.
	var commas []int
	var start, end, entries int
	var quoted, escaped bool
	for i, c := range text {
		top := len(commas) - 1
		switch {
		case quoted:
			quoted, escaped = escaped || c != '"', !escaped && c == '\\'
		case c == '"':
			quoted = true
		case c == '{':
			commas = append(commas, -1)
		case c == '[':
			commas = append(commas, 0)
			entries++
		case top < 0:
		case c == ',' && commas[top] >= 0:
			commas[top]++
			entries++
		case (c == '}' || c == ']') && top == 0:
			commas, start, end, entries = nil, end, i+1, 0
		case c == '}' || c == ']':
			commas = commas[:top]
		}
		if entries > maxEntries || lo.LastOrEmpty(commas) >= maxListLength || len(commas) > maxNesting {
			return nil, fmt.Errorf("it is past the limits of %d entries in a list, %d in all, and %d levels",
				maxListLength, maxEntries, maxNesting)
		}
	}
	switch {
	case len(text) == 0:
		return nil, errors.New("it is empty")
	case end > 0:
		return text[start:end], nil
	case text[0] == '{':
		return nil, errors.New("it is cut off")
	}
	return text, nil
}

// UnmarshalJSON also opens a CSR from an earlier release, which stored Found only as the start of the message.
func (c *CSR) UnmarshalJSON(text []byte) error {
	type plain CSR
	err := json.Unmarshal(text, (*plain)(c))
	if c.Found == "" {
		c.Found = strings.TrimSuffix(c.Message, "; "+c.Fix)
	}
	return err
}
