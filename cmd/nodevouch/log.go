package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	"k8s.io/klog/v2"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/systemd"
)

// Every error of client-go comes back to us, and is logged once. klog's logger may be set only
// before any goroutine uses it.
func init() { klog.SetLogger(logr.Discard()) }

func newLogger(cfg config.Config, out io.Writer) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(out)
	log.SetLevel(cfg.LogLevel)
	if cfg.LogJSON {
		log.SetFormatter(printableJSON{&logrus.JSONFormatter{DisableHTMLEscape: true}})
	} else {
		plain := os.Getenv("NO_COLOR") != ""
		log.SetFormatter(oneLine{&logrus.TextFormatter{FullTimestamp: true, DisableColors: plain}})
		systemd.LogToJournal(log, journalLine{})
	}
	return log
}

// oneLine escapes the message, which logrus leaves raw on a terminal.
type oneLine struct{ logrus.Formatter }

func (f oneLine) Format(entry *logrus.Entry) ([]byte, error) {
	entry.Message = inventory.Printable(entry.Message)
	return f.Formatter.Format(entry)
}

// printableJSON escapes the control characters that JSON allows.
type printableJSON struct{ logrus.Formatter }

func (f printableJSON) Format(entry *logrus.Entry) ([]byte, error) {
	line, err := f.Formatter.Format(entry)
	return snapshot.PrintableJSON(line), err
}

// journalLine has no time or level, which the journal keeps. It repeats the
// fields, since journalctl shows only the message.
type journalLine struct{}

func (journalLine) Format(entry *logrus.Entry) ([]byte, error) {
	var fields []string
	for _, key := range slices.Sorted(maps.Keys(entry.Data)) {
		if value := fmt.Sprint(entry.Data[key]); value != "" {
			fields = append(fields, key+"="+value)
		}
	}
	line := strings.TrimSuffix(entry.Message+"  "+strings.Join(fields, " "), "  ")
	return []byte(inventory.Printable(line) + "\n"), nil
}
