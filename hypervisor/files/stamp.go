package files

import (
	"time"

	"github.com/samber/lo"
	"golang.org/x/sys/unix"
)

// stamp changes when a file or its permissions do. It is zero for one that is absent.
type stamp struct {
	inode    uint64
	size     int64
	modified time.Time
	touched  unix.Timespec
}

// stampOf follows links.
func stampOf(path string) stamp {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return stamp{}
	}
	return stamp{stat.Ino, stat.Size, time.Unix(stat.Mtim.Unix()), stat.Ctim}
}

func stampsOf(paths []string) []stamp {
	return lo.Map(paths, func(path string, _ int) stamp { return stampOf(path) })
}
