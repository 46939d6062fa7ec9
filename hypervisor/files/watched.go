package files

import (
	"os"
	"path/filepath"
)

// Watched returns the absolute paths that the last read depended on, each with and without
// its links resolved. "DIR/*" stands for a directory's files. It may be called during a Read.
func Watched(f *File) []string {
	if paths := f.watched.Load(); paths != nil {
		return *paths
	}
	return spellingsOf([]string{f.path})
}

// spellingsOf names each directory in one way, since the kernel has one watch for it.
func spellingsOf(paths []string) (spellings []string) {
	for _, path := range paths {
		path, _ = filepath.Abs(path)
		spellings = append(spellings, filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path)), resolve(path))
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			spellings = append(spellings, filepath.Join(resolve(path), "*"))
		}
	}
	return spellings
}

// resolve leaves a path as it is while nothing is there.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
