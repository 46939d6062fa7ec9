package config

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/userfile"
)

const (
	// pollInterval is how often the config file is checked for an edit.
	pollInterval = 500 * time.Millisecond
	// settleTime is how long it must be unchanged before it is read.
	settleTime = time.Second
)

// needRestart are the settings of what a process opens once.
var needRestart = []string{"listen", "audit-log", "report-dir", "log-format", "once", "output", "cluster"}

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

// Follow calls apply with the new settings after each edit of the config file, and
// each time that it is asked, until ctx ends. first is what the process started with.
// Either way, the file is read only once it has been closed and has stopped changing.
func (in Input) Follow(
	ctx context.Context, first Config, asked <-chan struct{}, log logrus.FieldLogger, apply func(Config),
) {
	f := follower{in: in, first: first, current: first, log: log, apply: apply}
	var ticks <-chan time.Time
	if f.whyNoReload() == nil {
		f.writes = watchWrites(in.File())
		defer f.writes.close()
		ticks = time.Tick(pollInterval)
		f.seen, f.seenSince = stampOf(in.File()), time.Now()
		// The file may have been edited during the start.
		f.due = true
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-asked:
			f.due, f.asked = true, true
		case <-ticks:
		}
		if f.writes == nil {
			f.keepSettings(f.whyNoReload())
			continue
		}
		f.reloadIfWritten()
	}
}

// follower keeps the settings in step with the config file.
type follower struct {
	in             Input
	first, current Config
	log            logrus.FieldLogger
	apply          func(Config)

	// writes is nil if there is no file that can be read again.
	writes *writeWatch
	// seen is the file's stamp, which it has had since seenSince.
	seen      stamp
	seenSince time.Time
	// due is set while a reload waits, and asked if a signal wants it too.
	due, asked bool
	// warned is set once the log has said that this reload waits for a writer.
	warned bool
}

func (f *follower) whyNoReload() error {
	switch path := f.in.File(); {
	case path == "":
		return errors.New("there is no config file to read again; start nodevouch with --config FILE")
	case userfile.IsPipe(path):
		return errors.New("the config file " + path + " is a pipe, which can be read only once")
	}
	return nil
}

func (f *follower) keepSettings(why error) { f.log.Errorf("the settings stay as they were: %v", why) }

// reloadIfWritten is the only way to a reload.
func (f *follower) reloadIfWritten() {
	path := f.in.File()
	if now := stampOf(path); now != f.seen {
		f.seen, f.seenSince, f.due = now, time.Now(), true
	}
	hasWriter := f.writes.isBeingWritten()
	// A script may close the file between its lines, so it must also have stood still.
	if !f.due || time.Since(f.seenSince) < settleTime {
		return
	}
	if hasWriter {
		if !f.warned || f.asked {
			f.log.Warnf("the config file %s is still being written; it is taken up once that has ended", path)
		}
		f.warned, f.asked = true, false
		return
	}
	next, err := f.load()
	if stampOf(path) != f.seen {
		// It changed during the read, and the next poll sees that.
		return
	}
	if err != nil {
		f.keepSettings(err)
	} else {
		f.takeUp(next)
	}
	f.due, f.asked, f.warned = false, false, false
}

// takeUp applies the settings that can change in a running process, and logs what became of the edit.
func (f *follower) takeUp(next Config) {
	changed := next.Differences(f.current)
	live := lo.Without(changed, needRestart...)
	if len(live) > 0 {
		f.apply(next)
		f.log.Infof("reloaded %s; these settings have changed: %s", f.in.File(), strings.Join(live, ", "))
	} else if f.asked {
		f.log.Infof("reloaded %s, with nothing to change", f.in.File())
	}
	waiting := lo.Intersect(needRestart, next.Differences(f.first))
	if len(waiting) > 0 && (len(changed) > 0 || f.asked) {
		f.log.Warnf("the change of %s needs a restart of nodevouch", strings.Join(waiting, ", "))
	}
	logged := slices.Concat(f.current.Warnings, f.current.overridden)
	for _, warning := range lo.Without(slices.Concat(next.Warnings, next.overridden), logged...) {
		f.log.Warn(warning)
	}
	f.current = next
}

func (f *follower) load() (Config, error) {
	next, err := f.in.Load()
	if err == nil && next.isBlank && !f.current.isBlank {
		// A shell's > empties it first, and the defaults may approve more, or in another cluster.
		return Config{}, errors.New("the config file " + f.in.File() + " is empty; for the defaults, write `version: 1`")
	}
	if err == nil && next.HasManyClusters() != f.first.HasManyClusters() {
		return Config{}, errors.New("a change between kubeconfig and clusters needs a restart of nodevouch")
	}
	next.Once = false
	return next, err
}
