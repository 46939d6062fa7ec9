package config

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"github.com/nodevouch/nodevouch/internal/userfile"
)

// followPace is how often the config file is looked at. An edit counts once it has lain for that long.
const followPace = time.Second

// needRestart are the settings of what a process opens once.
var needRestart = []string{"listen", "audit-log", "report-dir", "log-format", "once", "output"}

// stamp changes when a file does. It is zero for one that is absent.
type stamp struct {
	inode   uint64
	size    int64
	changed syscall.Timespec
}

func stampOf(path string) stamp {
	var info syscall.Stat_t
	_ = syscall.Stat(path, &info)
	return stamp{info.Ino, info.Size, info.Ctim}
}

// hasWriter reports whether a process has the file open for writing, since the kernel then
// gives no lease on it. It tells that only to the file's owner.
func hasWriter(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, syscall.EAGAIN)
}

// Follow calls apply with the new settings after each edit of the config file, and
// each time that it is asked, until ctx ends. first is what the process started with.
func (in Input) Follow(
	ctx context.Context, first Config, asked <-chan struct{}, log logrus.FieldLogger, apply func(Config),
) {
	f := follower{in, first, first, log, apply}
	var ticks <-chan time.Time
	var showsWriters bool
	if in.File() != "" && !userfile.IsPipe(in.File()) {
		ticks = time.Tick(followPace)
		// On NFS, a file may seem to have a writer for ever.
		showsWriters = !hasWriter(in.File())
	}
	// The first look reads the file again, since it may have been edited during the start.
	var seen, unfinished stamp
	var read *stamp
	for {
		select {
		case <-ctx.Done():
			return
		case <-asked:
			read = new(stampOf(in.File()))
			f.reload(*read, true)
		case <-ticks:
			now := stampOf(in.File())
			switch {
			case now != seen || read != nil && now == *read:
			case !showsWriters || !hasWriter(in.File()):
				read = &now
				f.reload(now, false)
			case now != unfinished:
				// Its first half may be valid, and lack the lines that narrow the scope.
				unfinished = now
				log.Warnf("the config file %s is still being written; it is taken up once that has ended", in.File())
			}
			seen = now
		}
	}
}

type follower struct {
	in         Input
	first, now Config
	log        logrus.FieldLogger
	apply      func(Config)
}

func (f *follower) reload(expected stamp, asked bool) {
	next, err := f.load(expected)
	if err != nil {
		f.log.Errorf("the settings stay as they were: %v", err)
		return
	}
	changed := next.Differences(f.now)
	live := lo.Without(changed, needRestart...)
	if len(live) > 0 {
		f.apply(next)
		f.log.Infof("reloaded %s; these settings have changed: %s", f.in.File(), strings.Join(live, ", "))
	} else if asked {
		f.log.Infof("reloaded %s, with nothing to change", f.in.File())
	}
	waiting := lo.Intersect(needRestart, next.Differences(f.first))
	if len(waiting) > 0 && (len(changed) > 0 || asked) {
		f.log.Warnf("the change of %s needs a restart of nodevouch", strings.Join(waiting, ", "))
	}
	told := slices.Concat(f.now.Warnings, f.now.beaten)
	for _, warning := range lo.Without(slices.Concat(next.Warnings, next.beaten), told...) {
		f.log.Warn(warning)
	}
	f.now = next
}

func (f *follower) load(expected stamp) (Config, error) {
	path := f.in.File()
	switch {
	case path == "":
		return Config{}, errors.New("there is no config file to read again; start nodevouch with --config FILE")
	case userfile.IsPipe(path):
		return Config{}, errors.New("the config file " + path + " is a pipe, which can be read only once")
	}
	next, err := f.in.Load()
	switch {
	case stampOf(path) != expected:
		return Config{}, errors.New("the config file " + path + " is still being written")
	case err == nil && next.isBlank && !f.now.isBlank:
		// A shell's > empties it first, and the defaults may approve more, or in another cluster.
		return Config{}, errors.New("the config file " + path + " is empty; for the defaults, write `version: 1`")
	}
	next.Once = false
	return next, err
}
