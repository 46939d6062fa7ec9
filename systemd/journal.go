// Package systemd speaks to the service manager and the journal.
package systemd

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// LogToJournal turns a log that reaches the journal through standard error into
// entries with priorities and fields: the field csr becomes CSR. The message
// formatter replaces the log's own. Any other log is left as it is.
func LogToJournal(log *logrus.Logger, message logrus.Formatter) {
	if isJournal, _ := journal.StderrIsJournalStream(); isJournal && log.Out == os.Stderr {
		redirect(log, message, journal.Send)
	}
}

type sender func(message string, priority journal.Priority, fields map[string]string) error

func redirect(log *logrus.Logger, message logrus.Formatter, send sender) {
	log.SetFormatter(message)
	log.AddHook(journalHook{send, log.Out})
	log.SetOutput(io.Discard)
}

type journalHook struct {
	send sender
	// stream takes the lines that the journal's socket does not.
	stream io.Writer
}

var priorities = map[logrus.Level]journal.Priority{
	logrus.PanicLevel: journal.PriCrit,
	logrus.FatalLevel: journal.PriCrit,
	logrus.ErrorLevel: journal.PriErr,
	logrus.WarnLevel:  journal.PriWarning,
	logrus.InfoLevel:  journal.PriInfo,
	logrus.DebugLevel: journal.PriDebug,
	logrus.TraceLevel: journal.PriDebug,
}

func (journalHook) Levels() []logrus.Level { return logrus.AllLevels }

func (h journalHook) Fire(entry *logrus.Entry) error {
	line, err := entry.String()
	if err != nil {
		return err
	}
	line = strings.TrimSuffix(line, "\n")
	fields := map[string]string{"SYSLOG_IDENTIFIER": "nodevouch"}
	for key, value := range entry.Data {
		if text := fmt.Sprint(value); text != "" {
			// journalctl prints a field as it is with -o json, --all or --output-fields, and a guest may have chosen it.
			fields[fieldName(key)] = inventory.Printable(text)
		}
	}
	if h.send(line, priorities[entry.Level], fields) != nil {
		_, err = fmt.Fprintf(h.stream, "<%d>%s\n", priorities[entry.Level], line)
	}
	return err
}

var (
	notInFieldName = regexp.MustCompile(`[^A-Z0-9]`)
	// The journal drops these names, or has its own use for them.
	takenFieldName = regexp.MustCompile(`^([^A-Z]|$|MESSAGE$|PRIORITY$|SYSLOG_)`)
)

func fieldName(key string) string {
	name := notInFieldName.ReplaceAllString(strings.ToUpper(key), "_")
	if takenFieldName.MatchString(name) {
		return "NODEVOUCH_" + name
	}
	return name
}
