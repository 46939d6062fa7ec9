package screen

import (
	"cmp"
	"encoding/xml"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

type junitSuite struct {
	XMLName   xml.Name    `xml:"testsuite"`
	Name      string      `xml:"name,attr"`
	Tests     int         `xml:"tests,attr"`
	Failures  int         `xml:"failures,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds int           `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
	Output  string        `xml:"system-out"`
}

type junitFailure struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit has a test case for each node, which fails if the node never joined, and one
// more that fails for each that was contradicted.
func JUnit(s snapshot.Snapshot) ([]byte, error) {
	suite := junitSuite{Name: "nodevouch", Tests: len(s.History), Failures: len(s.History.NeverJoined()),
		Timestamp: s.Time.UTC().Format("2006-01-02T15:04:05")}
	for _, story := range s.History {
		timeline := &page{now: s.Time}
		timeline.timeline(story)
		timeline.pastProof(story)
		c := junitCase{
			Name:    snapshot.Printable("node " + cmp.Or(story.Name, story.Domain) + " joins the cluster"),
			Class:   suite.Name,
			Seconds: int(timeToJoin(story).Seconds()),
			Output:  timeline.String(),
		}
		if story.Joined.IsZero() {
			cause, verdict := story.Cause(), &page{}
			verdict.verdict(story)
			message := snapshot.Printable(stuck(cause) + ": " + cause.Why)
			c.Failure = &junitFailure{snapshot.Printable(cause.Lacks), message, verdict.String()}
		}
		suite.Cases = append(suite.Cases, c)
		if story.Standing == snapshot.Contradicted {
			suite.Cases = append(suite.Cases, contradiction(story))
			suite.Tests++
			suite.Failures++
		}
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	return slices.Concat([]byte(xml.Header), text, []byte("\n")), err
}

func contradiction(story snapshot.Story) junitCase {
	evidence := &page{}
	evidence.pastProof(story)
	return junitCase{
		Name:    snapshot.Printable("node " + story.Name + " is the machine that it claims to be"),
		Class:   "nodevouch",
		Failure: &junitFailure{story.Standing, snapshot.Printable(story.Message), evidence.String()},
	}
}

// timeToJoin is how long it was seen to be held up while it ran and had not joined.
func timeToJoin(story snapshot.Story) (total time.Duration) {
	for _, h := range story.Holdups {
		if h.Stage != snapshot.StageOff && (story.Joined.IsZero() || !h.Until.After(story.Joined)) {
			total += h.Length()
		}
	}
	return total
}
