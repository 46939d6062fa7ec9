package daemon

import (
	"cmp"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	reminderInterval = 10 * time.Minute
	// maxCauses bounds the log of an outage whose errors never repeat.
	maxCauses = 20
)

// outage logs each cause for which something is away, and then only a rare reminder.
type outage struct {
	// what completes "waiting for ...".
	what string
	// began is zero while all is well.
	began, lastLogged time.Time
	causes            []string
}

func (o *outage) isOngoing() bool { return !o.began.IsZero() }

// report takes an error of each pass for as long as the outage lasts.
func (o *outage) report(log logrus.FieldLogger, err error) {
	o.began = cmp.Or(o.began, time.Now())
	cause := failureKey(err)
	if slices.Contains(o.causes, cause) || len(o.causes) == maxCauses {
		if time.Since(o.lastLogged) >= reminderInterval {
			o.lastLogged = time.Now()
			log.Warnf("still waiting for %s after %s: %v", o.what, snapshot.Span(time.Since(o.began)), err)
		}
		return
	}
	o.causes = append(o.causes, cause)
	o.lastLogged = time.Now()
	if isPermanent(err) {
		log.Error(err)
	} else {
		log.Warnf("waiting for %s: %v", o.what, err)
	}
}

// end returns how long the outage was, if there was one.
func (o *outage) end() (length string, wasAway bool) {
	length, wasAway = snapshot.Span(time.Since(o.began)), o.isOngoing()
	*o = outage{what: o.what}
	return length, wasAway
}
