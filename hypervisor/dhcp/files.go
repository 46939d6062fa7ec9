package dhcp

import (
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	maxFileSize = 64 << 20
	maxDepth    = 32

	// Kea and ISC dhcpd parse a file each time it is included, so a few small
	// files can stand for billions. Each repeat is charged against a budget.
	maxRepeated   = 16 << 20
	minRepeatCost = 1 << 10
)

// fileSystem is all that the parsers can reach. Unlike fs.FS it takes the
// absolute and dotted paths that configurations hold.
type fileSystem interface {
	Stat(path string) (fs.FileInfo, error)
	Open(path string) (fs.File, error)
	// Resolve gives all paths to one file the same spelling.
	Resolve(path string) (string, error)
}

type hostFS struct{}

func (hostFS) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

// Open does not block even if a FIFO has taken the file's place since Stat.
func (hostFS) Open(path string) (fs.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (hostFS) Resolve(path string) (string, error) { return filepath.EvalSymlinks(path) }

// source is a file's text, without a byte order mark.
type source struct {
	path string
	// id is the same for every path that leads to the file.
	id   string
	text string
}

// lines yields the lines that are neither blank nor comments, trimmed.
func (s source) lines() iter.Seq2[position, string] {
	return func(yield func(position, string) bool) {
		at := position{path: s.path}
		for line := range strings.Lines(s.text) {
			at.line++
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' && !yield(at, line) {
				return
			}
		}
	}
}

// wholeLines splits off a last line that has no newline.
func (s source) wholeLines() (whole source, rest string) {
	end := strings.LastIndexByte(s.text, '\n') + 1
	s.text, rest = s.text[:end], s.text[end:]
	return s, strings.TrimSpace(rest)
}

func (s source) lastLine() position {
	return position{s.path, strings.Count(strings.TrimSuffix(s.text, "\n"), "\n") + 1}
}

type includes struct {
	// open holds the ids of the files being parsed, outermost first.
	open     []string
	loaded   map[string]string
	listed   map[string]bool
	parsed   map[parsedFile]bool
	repeated int
}

type parsedFile struct {
	id string
	as format
}

func (r *reader) dependOn(path string) {
	if !r.paths[path] {
		r.paths[path] = true
		r.file.Paths = append(r.file.Paths, path)
	}
}

func (r *reader) isDir(path string) bool {
	info, err := r.fsys.Stat(path)
	return err == nil && info.IsDir()
}

func (r *reader) load(path string) (source, bool) {
	if r.err != nil {
		return source{}, false
	}
	src, err := r.tryLoad(path)
	r.fail(err)
	return src, err == nil
}

func (r *reader) tryLoad(path string) (source, error) {
	r.dependOn(path)
	// Opening a device can have effects of its own, so look first.
	info, err := r.fsys.Stat(path)
	if err != nil {
		return source{}, err
	}
	if err := checkFile(path, info); err != nil {
		return source{}, err
	}
	id, err := r.fsys.Resolve(path)
	if err != nil {
		return source{}, err
	}
	text, ok := r.includes.loaded[id]
	if !ok {
		if text, err = readText(r.fsys, path); err != nil {
			return source{}, err
		}
		r.includes.loaded[id] = text
	}
	return source{path: path, id: id, text: text}, nil
}

func checkFile(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return fmt.Errorf("%s is a directory, not a regular file", path)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxFileSize:
		return tooLargeError(path)
	}
	return nil
}

func tooLargeError(path string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileSize>>20)
}

func tooDeepError(at position) error {
	return fmt.Errorf("%s: nested deeper than the limit of %d levels", at, maxDepth)
}

func readText(fsys fileSystem, path string) (string, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	if err := checkFile(path, info); err != nil {
		return "", err
	}
	var b strings.Builder
	b.Grow(int(info.Size()))
	if _, err := io.Copy(&b, io.LimitReader(f, maxFileSize+1)); err != nil {
		return "", err
	}
	if b.Len() > maxFileSize {
		return "", tooLargeError(path)
	}
	text := strings.TrimPrefix(b.String(), "\ufeff")
	if !strings.Contains(text, "\n") {
		// Otherwise a leading comment would swallow a file whose lines end in CR.
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return text, nil
}

// list returns a directory's regular files in order, without the hidden files
// and editors' backups that dnsmasq also leaves out. keep may be nil.
func (r *reader) list(dir string, keep func(name string) bool) []string {
	r.dependOn(dir)
	entries, err := readDir(r.fsys, dir)
	if err != nil {
		r.fail(err)
		return nil
	}
	id, err := r.fsys.Resolve(dir)
	if err != nil {
		r.fail(err)
		return nil
	}
	if r.includes.listed[id] && !r.chargeRepeat(dir, len(entries)*minRepeatCost) {
		return nil
	}
	r.includes.listed[id] = true

	var paths []string
	for _, entry := range entries {
		name := entry.Name()
		backup := strings.HasSuffix(name, "~") || name[0] == '#' && strings.HasSuffix(name, "#")
		if name[0] == '.' || backup || keep != nil && !keep(name) {
			continue
		}
		path := filepath.Join(dir, name)
		if info, err := r.fsys.Stat(path); err == nil && !info.Mode().IsRegular() {
			if !info.IsDir() {
				r.warn(position{path, 1}, "not a regular file")
			}
			continue
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return paths
}

func readDir(fsys fileSystem, path string) ([]fs.DirEntry, error) {
	info, err := fsys.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		f, err := fsys.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = f.Close() }()
		if dir, ok := f.(fs.ReadDirFile); ok {
			return dir.ReadDir(-1)
		}
	}
	return nil, fmt.Errorf("%s is not a directory", path)
}

func includePath(from position, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(from.path), name)
}

// loadIncluded loads a file that the line at from names.
func (r *reader) loadIncluded(from position, path string) (source, bool) {
	if r.err != nil {
		return source{}, false
	}
	src, err := r.tryLoad(path)
	switch {
	case err != nil:
		r.fail(fmt.Errorf("%s: %w", from, err))
	case slices.Contains(r.includes.open, src.id):
		r.fail(fmt.Errorf("%s: include cycle: %s includes itself, past any limit (%d levels)", from, path, maxDepth))
	case len(r.includes.open) > maxDepth:
		r.fail(fmt.Errorf("%s: %s is included deeper than the limit of %d levels", from, path, maxDepth))
	}
	return src, r.err == nil
}

// enter marks a file as being parsed until leave, and reports whether it is new.
func (r *reader) enter(src source, as format) (first bool) {
	r.includes.open = append(r.includes.open, src.id)
	key := parsedFile{src.id, as}
	first = !r.includes.parsed[key]
	r.includes.parsed[key] = true
	return first
}

func (r *reader) leave() { r.includes.open = r.includes.open[:len(r.includes.open)-1] }

func (r *reader) chargeRepeat(path string, size int) bool {
	r.includes.repeated += max(size, minRepeatCost)
	if r.includes.repeated > maxRepeated {
		r.fail(fmt.Errorf("%s is included so often that the repeats pass the limit of %d MiB", path, maxRepeated>>20))
	}
	return r.err == nil
}
