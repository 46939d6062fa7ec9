package systemd

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus"
)

type messageOnly struct{}

func (messageOnly) Format(entry *logrus.Entry) ([]byte, error) {
	return []byte(entry.Message + "\n"), nil
}

func newLog() (*logrus.Logger, *strings.Builder) {
	log, stream := logrus.New(), &strings.Builder{}
	log.SetOutput(stream)
	log.SetLevel(logrus.DebugLevel)
	return log, stream
}

func TestJournalEntries(t *testing.T) {
	log, stream := newLog()
	var got []string
	redirect(log, messageOnly{}, func(message string, priority journal.Priority, fields map[string]string) error {
		got = append(got, fmt.Sprint(priority, " ", message, " ", fields))
		return nil
	})
	log.WithFields(logrus.Fields{"csr": "csr-1", "node": "worker-0", "reason": ""}).Info("approved")
	log.WithFields(logrus.Fields{"priority": 0, "_pid": 1, "dry-run": true}).Warn("odd")
	log.Error("failed")
	log.Debug("looked")
	want := []string{
		"6 approved map[CSR:csr-1 NODE:worker-0 SYSLOG_IDENTIFIER:nodevouch]",
		"4 odd map[DRY_RUN:true NODEVOUCH_PRIORITY:0 NODEVOUCH__PID:1 SYSLOG_IDENTIFIER:nodevouch]",
		"3 failed map[SYSLOG_IDENTIFIER:nodevouch]",
		"7 looked map[SYSLOG_IDENTIFIER:nodevouch]",
	}
	if diff := cmp.Diff(want, got); diff != "" || stream.Len() > 0 {
		t.Errorf("%s\nand on the stream: %q", diff, stream)
	}
}

func TestALineThatTheJournalRefusesIsNotLost(t *testing.T) {
	log, stream := newLog()
	refuse := func(string, journal.Priority, map[string]string) error { return errors.New("no socket") }
	redirect(log, messageOnly{}, refuse)
	if log.Warn("left pending"); stream.String() != "<4>left pending\n" {
		t.Errorf("got %q", stream)
	}
}

func TestAnInheritedJournalStreamIsIgnored(t *testing.T) {
	t.Setenv("JOURNAL_STREAM", "1:1")
	log := logrus.New()
	if LogToJournal(log, messageOnly{}); len(log.Hooks) > 0 {
		t.Error("the log was redirected")
	}
}

func TestNoFieldCarriesAnEscape(t *testing.T) {
	log, _ := newLog()
	var got map[string]string
	redirect(log, messageOnly{}, func(_ string, _ journal.Priority, fields map[string]string) error {
		got = fields
		return nil
	})
	log.WithField("csr", "a\x1b[2J\n\u202e").WithError(errors.New("b\x9b\r")).Info("left pending")
	if got["CSR"] != `a\x1b[2J\n\u202e` || strings.ContainsAny(got["ERROR"], "\r") || !utf8.ValidString(got["ERROR"]) {
		t.Errorf("got %q", got)
	}
}
