package files

import (
	"time"

	"github.com/samber/lo"
	"golang.org/x/sys/unix"
)

// Stamp changes when a file or its permissions do. It is zero for one that is absent.
type Stamp struct {
	inode    uint64
	size     int64
	modified time.Time
	touched  unix.Timespec
}

// StampOf follows links.
func StampOf(path string) Stamp {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return Stamp{}
	}
	return Stamp{stat.Ino, stat.Size, time.Unix(stat.Mtim.Unix()), stat.Ctim}
}

// IsSettled reports whether the file is there, and is too old for a further write to leave the same stamp.
func (s Stamp) IsSettled() bool { return s != Stamp{} && time.Since(s.modified) >= quiet }

func stampsOf(paths []string) []Stamp {
	return lo.Map(paths, func(path string, _ int) Stamp { return StampOf(path) })
}
