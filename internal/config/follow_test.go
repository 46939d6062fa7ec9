package config

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
)

func TestFollow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := t.TempDir() + "/c.yaml"
		// Each text has a length of its own, since the file's time may not move between them.
		write := func(text string) {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write("network: a\ndry-run: true")
		in := Input{Flags: map[string][]string{configFlag: {path}, "only": {"flag"}}}
		first, err := in.Load()
		if err != nil {
			t.Fatal(err)
		}
		var applied atomic.Pointer[Config]
		applied.Store(&first)
		log, hook := test.NewNullLogger()
		asked := make(chan struct{})
		go in.Follow(t.Context(), first, asked, log, func(cfg Config) { applied.Store(&cfg) })
		time.Sleep(pollInterval / 2)
		after := func(d time.Duration, want, line string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			var lines []string
			for _, entry := range hook.AllEntries() {
				lines = append(lines, entry.Message)
			}
			hook.Reset()
			cfg, logged := applied.Load(), strings.Join(lines, "\n")
			got := fmt.Sprint(cfg.Hosts.Networks, cfg.Hosts.Only, cfg.DryRun)
			if got != want || !strings.Contains(logged, line) || line == "" && logged != "" {
				t.Fatalf("got %s and the log %q, want %s and %q", got, logged, want, line)
			}
		}

		after(time.Minute, "[a] [flag] true", "")
		write("network: b")
		after(settleTime, "[a] [flag] true", "")
		write("network: bb\ndry-run: true")
		after(2*settleTime, "[bb] [flag] true", "have changed: network")
		write("network: [c")
		after(2*settleTime, "[bb] [flag] true", "the settings stay as they were: config file")
		after(time.Minute, "[bb] [flag] true", "")
		write("")
		after(2*settleTime, "[bb] [flag] true", "is empty")
		_ = os.Remove(path)
		after(2*settleTime, "[bb] [flag] true", "no such file")
		write("network: d\nlisten: :9440")
		asked <- struct{}{}
		after(2*settleTime, "[d] [flag] false", "the change of listen needs a restart")
		after(time.Minute, "[d] [flag] false", "")
		asked <- struct{}{}
		after(0, "[d] [flag] false", "with nothing to change")

		// A script writes it line by line, and the signal comes in between.
		write("network: ee\n")
		asked <- struct{}{}
		after(settleTime/2, "[d] [flag] false", "")
		write("network: ee\ndry-run: true")
		after(2*settleTime, "[ee] [flag] true", "have changed: network, dry-run")
	})
}

// follow starts on a file with this text. The function that it returns lets an edit
// settle, and gives the settings in force and what was logged.
func follow(
	t *testing.T, text string, flags map[string][]string, asked <-chan struct{},
) (path string, settle func() (Config, string)) {
	path = t.TempDir() + "/c.yaml"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	flags[configFlag] = []string{path}
	in := Input{Flags: flags}
	first, err := in.Load()
	if err != nil {
		t.Fatal(err)
	}
	var applied atomic.Pointer[Config]
	applied.Store(&first)
	log, hook := test.NewNullLogger()
	go in.Follow(t.Context(), first, asked, log, func(cfg Config) { applied.Store(&cfg) })
	return path, func() (_ Config, logged string) {
		time.Sleep(time.Minute + pollInterval/2)
		synctest.Wait()
		for _, entry := range hook.AllEntries() {
			logged += entry.Message + "\n"
		}
		hook.Reset()
		return *applied.Load(), logged
	}
}

func TestAFileThatIsStillOpenIsNotTakenUp(t *testing.T) {
	asOwner := askAsOwner
	t.Cleanup(func() { askAsOwner = asOwner })
	for user, ask := range map[string]func(string) (bool, bool){
		"its owner":    asOwner,
		"another user": func(string) (hasWriter, known bool) { return false, false },
	} {
		askAsOwner = ask
		t.Run(user+", in place", func(t *testing.T) { synctest.Test(t, writeSlowly(false)) })
		t.Run(user+", as a new file", func(t *testing.T) { synctest.Test(t, writeSlowly(true)) })
	}
}

func writeSlowly(asNewFile bool) func(*testing.T) {
	return func(t *testing.T) {
		hangup := make(chan struct{})
		path, settle := follow(t, "network: a\nonly: lab_*\n", map[string][]string{}, hangup)
		want := func(only, logged string) {
			t.Helper()
			if cfg, log := settle(); fmt.Sprint(cfg.Hosts.Only) != only || !strings.Contains(log, logged) {
				t.Fatalf("only = %q with the log %q, want %s and %q", cfg.Hosts.Only, log, only, logged)
			}
		}
		want("[lab_*]", "")
		if asNewFile {
			_ = os.Remove(path)
		}
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = file.WriteString("network: a\nonly:\n")
		hangup <- struct{}{}
		want("[lab_*]", "still being written")
		hangup <- struct{}{}
		want("[lab_*]", "still being written")
		_, _ = file.WriteString("- ci_*\n")
		want("[lab_*]", "")
		_ = file.Close()
		want("[ci_*]", "have changed: only")

		if os.WriteFile(path+".new", []byte("only: renamed"), 0o600) != nil || os.Rename(path+".new", path) != nil {
			t.Fatal("cannot replace the file")
		}
		want("[renamed]", "have changed")
	}
}

func TestAnEditThatAFlagBeatsIsTold(t *testing.T) {
	for edit, want := range map[string]string{
		"host: b=c":      "--host replaces the whole list",
		"approve: false": `key "approve" has no effect, since --approve beats it`,
		"approve: yes":   "",
	} {
		synctest.Test(t, func(t *testing.T) {
			path, settle := follow(t, "version: 1", map[string][]string{"host": {"a=a"}, "approve": {"true"}}, nil)
			settle()
			if err := os.WriteFile(path, []byte(edit), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, logged := settle(); !strings.Contains(logged, want) || (logged == "") != (want == "") {
				t.Errorf("%s: the log is %q", edit, logged)
			}
		})
	}
}
