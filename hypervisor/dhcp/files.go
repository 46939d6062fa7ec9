package dhcp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// fileSystem is all that the parsers can reach. It takes the absolute and
// dotted paths that configurations hold.
type fileSystem interface {
	fs.StatFS
	// Resolve gives all paths to one file the same spelling.
	Resolve(path string) (string, error)
}

type hostFS struct{}

func (hostFS) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

func (hostFS) Resolve(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// Open does not block even if a FIFO has taken the file's place since Stat.
func (hostFS) Open(path string) (fs.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// readText refuses a file of more than room bytes.
func readText(fsys fileSystem, path string, room int) (string, error) {
	// Opening a device can have effects of its own, so its type is checked first.
	info, err := fsys.Stat(path)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return "", fmt.Errorf("%s is a directory, not a regular file", path)
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file: a pipe or a device cannot be read again, "+
			"nor be known to end within the limit of %d MiB", path, maxSize>>20)
	case info.Size() > int64(room):
		return "", tooLargeError(path, room)
	}
	f, err := fsys.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	var b strings.Builder
	b.Grow(int(info.Size()))
	decoded := transform.NewReader(f, unicode.BOMOverride(transform.Nop))
	if _, err := io.Copy(&b, io.LimitReader(decoded, int64(room)+1)); err != nil {
		return "", err
	}
	switch text := b.String(); {
	case len(text) > room:
		return "", tooLargeError(path, room)
	case strings.Contains(text, "\n"):
		return text, nil
	default:
		// Otherwise a leading comment would swallow a file whose lines end in CR.
		return strings.ReplaceAll(text, "\r", "\n"), nil
	}
}

func (r *reader) dependOn(path string) {
	if !r.paths[path] {
		r.paths[path] = true
		r.file.Paths = append(r.file.Paths, path)
		r.check(len(r.paths), maxFiles, "files")
	}
}

func (r *reader) isDir(path string) bool {
	info, err := r.fsys.Stat(path)
	return err == nil && info.IsDir()
}

func (r *reader) load(path string) (source, error) {
	r.dependOn(path)
	id, err := r.fsys.Resolve(path)
	text, loaded := r.texts[id]
	if err != nil || !loaded {
		text, err = readText(r.fsys, path, maxSize-r.size)
		if err != nil {
			return source{path: path}, err
		}
		if r.typed {
			// Text that was copied from a web page has no-break spaces.
			text = strings.ReplaceAll(text, "\u00a0", " ")
		}
		r.texts[id] = text
		r.size += len(text)
	}
	return source{path: path, id: id, text: text}, nil
}

// list returns a directory's regular files in order, without the hidden files
// and editors' backups that dnsmasq also leaves out.
func (r *reader) list(dir string) (paths []string, err error) {
	r.dependOn(dir)
	entries, err := fs.ReadDir(r.fsys, dir)
	if err != nil {
		return nil, err
	}
	id, err := r.fsys.Resolve(dir)
	r.fail(err)
	r.countRepeat(id, len(entries)*minRepeatCost)
	r.check(len(entries), maxFiles, "files")
	if r.err != nil {
		return nil, r.err
	}
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(dir, name)
		info, err := r.fsys.Stat(path)
		switch {
		case name[0] == '.', strings.HasSuffix(name, "~"), name[0] == '#' && strings.HasSuffix(name, "#"):
		case err != nil, info.Mode().IsRegular():
			paths = append(paths, path)
		case !info.IsDir():
			r.warn(position{path, 1}, "not a regular file")
		}
	}
	return paths, nil
}

func includePath(from position, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(from.path), name)
}

// includeFailed takes the error, if any, of a file that the line at from names. Only a
// file that this user may not open, such as one of keys, leaves the rest in use.
func (r *reader) includeFailed(from position, err error) {
	switch {
	case errors.Is(err, fs.ErrPermission):
		r.file.Partial = cmp.Or(r.file.Partial, err)
		r.warn(from, err.Error())
	case err != nil:
		r.fail(fmt.Errorf("%s: %w", from, err))
	}
}

// include parses a file that the line at from names.
func (r *reader) include(from position, path string, parse func(source)) {
	if r.err != nil {
		return
	}
	src, err := r.load(path)
	switch {
	case err != nil:
		r.includeFailed(from, err)
	case slices.Contains(r.open, src.id):
		r.fail(fmt.Errorf("%s: include cycle: %s includes itself", from, src.path))
	case len(r.open) > maxDepth:
		r.fail(fmt.Errorf("%s: %s is included deeper than %w of %d levels", from, src.path, ErrLimit, maxDepth))
	default:
		r.included[src.id] = true
		r.within(src, parse)
	}
}

// within parses a file, and refuses it as an include meanwhile.
func (r *reader) within(src source, parse func(source)) {
	r.open = append(r.open, src.id)
	parse(src)
	r.open = r.open[:len(r.open)-1]
}

type parsedFile struct {
	id string
	as format
}

// firstTime reports whether the file is new in that format.
func (r *reader) firstTime(id string, as format) bool {
	key := parsedFile{id, as}
	if r.parsed[key] {
		return false
	}
	r.parsed[key] = true
	return true
}
