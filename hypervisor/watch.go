package hypervisor

import (
	"context"
	"path/filepath"

	"github.com/fsnotify/fsnotify"
	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/files"
	"github.com/nodevouch/nodevouch/hypervisor/libvirt"
)

// Watch calls changed soon after a lease or reservation file changes, or the leases of
// a local libvirt do. That is only a hint to read them: a call may come for nothing, and none
// comes for a file that cannot be watched. Watch returns when ctx ends. Unlike the other
// methods it may run beside them, though only once at a time.
func (s *Sources) Watch(ctx context.Context, changed func()) {
	hints := make(chan struct{}, 1)
	// Setting a watch hangs on a dead mount, so nothing waits for this.
	go s.watch(ctx, hints)
	for {
		select {
		case <-ctx.Done():
			return
		case <-hints:
			changed()
		}
	}
}

func (s *Sources) watch(ctx context.Context, hints chan<- struct{}) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	defer func() { _ = watcher.Close() }()
	paths := s.setWatches(watcher)
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.readEnded:
			// The read may have found new includes, or a directory may have been made.
			paths = s.setWatches(watcher)
		case <-watcher.Errors:
			// Events were lost.
			notify(hints)
		case event := <-watcher.Events:
			anyName := filepath.Join(filepath.Dir(event.Name), "*")
			if paths[event.Name] || paths[anyName] || paths[anyName+filepath.Ext(event.Name)] {
				notify(hints)
			}
		}
	}
}

// setWatches watches directories, since a file's own watch ends when it is replaced. It returns
// the paths that matter in them, where "*" stands for any name and "*.EXT" for any with that ending.
func (s *Sources) setWatches(watcher *fsnotify.Watcher) map[string]bool {
	s.mu.Lock()
	all := s.all
	s.mu.Unlock()
	var paths []string
	for _, r := range all {
		switch src := r.source.(type) {
		case *files.File:
			paths = append(paths, files.Watched(src)...)
		case *libvirt.Libvirt:
			paths = append(paths, libvirt.Watched(src)...)
		}
	}
	dirs := lo.UniqMap(paths, func(path string, _ int) string { return filepath.Dir(path) })
	added, dropped := lo.Difference(dirs, watcher.WatchList())
	for _, dir := range dropped {
		_ = watcher.Remove(dir)
	}
	for _, dir := range added {
		_ = watcher.Add(dir)
	}
	return lo.SliceToMap(paths, func(path string) (string, bool) { return path, true })
}

// notify leaves one signal waiting, however often it is called.
func notify(signals chan<- struct{}) {
	select {
	case signals <- struct{}{}:
	default:
	}
}
