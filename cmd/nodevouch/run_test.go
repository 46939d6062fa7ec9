package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/sirupsen/logrus/hooks/test"
)

func TestAShutdownThatHangsSaysSoAndFails(t *testing.T) {
	for takes, hangs := range map[time.Duration]bool{3 * time.Second: false, time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			log, hook := test.NewNullLogger()
			ctx, stop := context.WithCancel(t.Context())
			stop()
			stopped := time.Now()
			err := runUntilStopped(ctx, log, func() { time.Sleep(takes) })

			line := hook.LastEntry()
			saysSo := line != nil && line.Level == logrus.ErrorLevel && strings.Contains(line.Message, "shutdown")
			if errors.Is(err, exitStatus(1)) != hangs || saysSo != hangs || time.Since(stopped) > 6*time.Second {
				t.Errorf("a shutdown of %s gave %v after %s, and logged %v", takes, err, time.Since(stopped), line)
			}
			time.Sleep(takes)
		})
	}
}
