package daemon

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	reminderPace = 10 * time.Minute
	// mostCauses bounds an outage whose errors never repeat.
	mostCauses = 20
)

// outage logs when something goes away, seldom while it is, and when it is back.
type outage struct {
	// what completes "waiting for ...".
	what string
	// began is zero while all is well.
	began, spoke time.Time
	told         []string
}

// tell logs an error unless its cause has been told in this outage.
func (o *outage) tell(log logrus.FieldLogger, err error) {
	o.began = cmp.Or(o.began, time.Now())
	if cause := causeOf(err); !slices.Contains(o.told, cause) && len(o.told) < mostCauses {
		o.told, o.spoke = append(o.told, cause), time.Now()
		if isFault(err) {
			log.Error(err)
		} else {
			log.Warnf("waiting for %s: %v", o.what, err)
		}
	} else if time.Since(o.spoke) >= reminderPace {
		o.spoke = time.Now()
		log.Warnf("still waiting for %s after %s: %v", o.what, snapshot.Span(time.Since(o.began)), err)
	}
}

// end returns how long the outage was, if there was one.
func (o *outage) end() (length string, was bool) {
	length, was = snapshot.Span(time.Since(o.began)), !o.began.IsZero()
	*o = outage{what: o.what}
	return length, was
}

// isFault reports whether waiting will not mend it.
func isFault(err error) bool { return errors.As(err, &cluster.Fault{}) }

// causeOf is the same for each request that meets one outage.
func causeOf(err error) string {
	if isFault(err) {
		return snapshot.Gist(err.Error())
	}
	var cause string
	for p := (inventory.Problem{}); errors.As(err, &p); err = p.Cause {
		cause += p.Source + ":" + string(p.Kind) + ":"
	}
	return cause
}
