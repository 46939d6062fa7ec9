package daemon

import (
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	reminderPace = 10 * time.Minute
	// mostCauses bounds an outage whose errors never repeat.
	mostCauses = 20
)

// trouble is something that cannot be read.
type trouble struct {
	text string
	// fault is set if waiting will not mend it.
	fault bool
}

// outage logs when something goes away, seldom while it is, and when it is back.
type outage struct {
	// what completes "waiting for ...".
	what string
	// began is zero while all is well.
	began, spoke time.Time
	told         map[string]bool
}

// tell logs a trouble unless its cause has been told in this outage.
func (o *outage) tell(log logrus.FieldLogger, t trouble, cause string) {
	if o.began.IsZero() {
		o.began, o.told = time.Now(), map[string]bool{}
	}
	line := "waiting for " + o.what + ": " + t.text
	switch {
	case !o.told[cause] && len(o.told) < mostCauses:
		o.told[cause] = true
	case time.Since(o.spoke) >= reminderPace:
		line, t.fault = "still waiting for "+o.what+" after "+snapshot.Span(time.Since(o.began))+": "+t.text, false
	default:
		return
	}
	if o.spoke = time.Now(); t.fault {
		log.Error(t.text)
	} else {
		log.Warn(line)
	}
}

// end returns how long the outage was, if there was one.
func (o *outage) end() (length string, was bool) {
	length, was = snapshot.Span(time.Since(o.began)), !o.began.IsZero()
	o.began, o.told = time.Time{}, nil
	return length, was
}

// cause is the same for each request that meets one outage.
func (t trouble) cause() string {
	text := snapshot.Gist(t.text)
	if t.fault {
		return text
	}
	cause := text[strings.LastIndex(text, ": ")+1:]
	for _, gone := range []string{"connection re", "EOF", "connection to the cluster has ended", "connection lost", "GOAWAY", "broken pipe"} {
		if strings.Contains(text, gone) {
			return "the server has gone"
		}
	}
	return cause
}
