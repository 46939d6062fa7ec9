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
	for _, history := range s.History {
		timeline := &page{now: s.Time}
		timeline.timeline(history)
		timeline.recordedProof(history)
		c := junitCase{
			Name:    snapshot.Printable("node " + cmp.Or(history.Name, history.Domain) + " joins the cluster"),
			Class:   suite.Name,
			Seconds: int(timeToJoin(history).Seconds()),
			Output:  timeline.String(),
		}
		if !history.HasJoined() {
			cause, verdict := history.MainHoldup(), &page{}
			verdict.verdict(history)
			message := snapshot.Printable(stuck(cause) + ": " + cause.Why)
			c.Failure = &junitFailure{snapshot.Printable(cause.HeldUpBy()), message, verdict.String()}
		}
		suite.Cases = append(suite.Cases, c)
		if history.ProofState == snapshot.Contradicted {
			suite.Cases = append(suite.Cases, contradiction(history))
			suite.Tests++
			suite.Failures++
		}
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	return slices.Concat([]byte(xml.Header), text, []byte("\n")), err
}

func contradiction(history snapshot.HostHistory) junitCase {
	evidence := &page{}
	evidence.recordedProof(history)
	return junitCase{
		Name:    snapshot.Printable("node " + history.Name + " is the machine that it claims to be"),
		Class:   "nodevouch",
		Failure: &junitFailure{history.ProofState, snapshot.Printable(history.Message), evidence.String()},
	}
}

// timeToJoin is how long it was seen to be held up while it ran and had not joined.
func timeToJoin(history snapshot.HostHistory) (total time.Duration) {
	for _, h := range history.Holdups {
		isAfterJoining := history.HasJoined() && h.Until.After(history.Joined)
		if h.Stage != snapshot.StageOff && !isAfterJoining {
			total += h.Length()
		}
	}
	return total
}
