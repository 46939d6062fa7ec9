package hypervisor

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWatchHintsAtEachKindOfChange(t *testing.T) {
	write := func(name string) func() error {
		return func() error { return os.WriteFile(name, []byte("# new\n"), 0o600) }
	}
	for name, change := range map[string]func() error{
		"in place":             write("var/leases"),
		"a rotated file":       write("var/leases.1"),
		"an include":           write("other/hosts"),
		"a directory's member": write("conf.d/new"),
		"behind a link":        write("other/target"),
		"in a late directory":  write("late/leases"),
		"replaced": func() error {
			_ = write("var/temporary")()
			return os.Rename("var/temporary", "var/leases")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			old := time.Now().Add(-time.Hour)
			for path, text := range map[string]string{
				"var/leases": "", "other/hosts": "", "other/target": "", "conf.d/a": "addn-hosts=../other/hosts\n",
			} {
				must(t, os.MkdirAll(filepath.Dir(path), 0o700))
				must(t, os.WriteFile(path, []byte(text), 0o600))
				must(t, os.Chtimes(path, old, old))
			}
			must(t, os.Symlink("other/target", "link"))
			s := Open(Settings{Leases: []string{"var/leases", "late/leases"}, Reservations: []string{"conf.d", "link"}})
			defer s.Close()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			hints, ended := make(chan struct{}, 1), make(chan struct{})
			go func() {
				s.Watch(ctx, func() { notify(hints) })
				close(ended)
			}()

			// The watches are set anew after each read, and before the next is taken from the channel.
			settle := func() {
				s.Read(ctx)
				s.readEnded <- struct{}{}
				s.readEnded <- struct{}{}
			}
			settle()
			must(t, os.Mkdir("late", 0o700))
			settle()
			must(t, write("var/unrelated")())
			select {
			case <-hints:
				t.Fatal("a hint came before any change")
			case <-time.After(20 * time.Millisecond):
			}
			must(t, change())
			select {
			case <-hints:
			case <-ctx.Done():
				t.Error("no hint came")
			}
			cancel()
			<-ended
		})
	}
}
