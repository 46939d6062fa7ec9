// Package userfile reads the YAML files that a user names. Any of them may be
// endless, a pipe that nobody writes, or pasted from a web page.
package userfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
)

// MiB is the unit of every limit.
const MiB = 1 << 20

// Read returns a file of at most limit bytes. Its errors do not name the file.
func Read(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit/MiB)
	}
	return data, errors.Unwrap(err)
}

// IsPipe reports whether a file can be read only once.
func IsPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// Await returns what read does, unless ctx ends first. Nothing can end a read of
// a pipe or a dead mount, so that is left to the end of the process.
func Await[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// unusualSpace matches the characters that look like a space, or like nothing.
const unusualSpace = `[\x{a0}\x{2000}-\x{200b}\x{202f}\x{2060}\x{3000}]`

var (
	fence = regexp.MustCompile("^(?:\\x{feff})?(?:```|~~~)(?:ya?ml|json)?")
	// Each match ends before the line's value, which may be a credential.
	unusualIndent = regexp.MustCompile(`^[ \t]*(?:-|(?:- )?[\w-]{1,40}:)?` + unusualSpace +
		`(?:[ -]|` + unusualSpace + `)*(?:[\w-]{1,40}:)?`)
)

// CheckPasted finds the first line that copying from a page has damaged.
func CheckPasted(data []byte) error {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if start := fence.Find(line); start != nil {
			return fmt.Errorf("line %d is %q, a Markdown fence; remove that line and the one that closes it",
				number, start)
		}
		if start := unusualIndent.Find(line); start != nil {
			return fmt.Errorf("line %d starts with %+.80q, which has a no-break or invisible space; "+
				"type plain spaces there", number, start)
		}
	}
	return nil
}
