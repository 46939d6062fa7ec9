package main

import (
	"io"
	"os"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	"k8s.io/klog/v2"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/report"
)

func newLogger(cfg config.Config, out io.Writer) *logrus.Logger {
	// Every error of client-go comes back to us, and is logged once.
	klog.SetLogger(logr.Discard())

	log := logrus.New()
	log.SetOutput(out)
	log.SetLevel(cfg.LogLevel)
	if cfg.LogJSON {
		log.SetFormatter(&logrus.JSONFormatter{DisableHTMLEscape: true})
	} else {
		log.SetFormatter(oneLine{&logrus.TextFormatter{FullTimestamp: true, DisableColors: os.Getenv("NO_COLOR") != ""}})
	}
	return log
}

// oneLine escapes the message, which logrus leaves raw on a terminal.
type oneLine struct{ logrus.Formatter }

func (f oneLine) Format(entry *logrus.Entry) ([]byte, error) {
	entry.Message = report.Printable(entry.Message)
	return f.Formatter.Format(entry)
}
