package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// demo prints what happens, and stands in for a test in the lab's calls.
type demo struct {
	start time.Time
	// guests have their consoles shown if a step fails.
	guests []*lab.Domain
}

func newDemo() *demo { return &demo{start: time.Now()} }

func (d *demo) heading(title string) {
	fmt.Printf("\n%4.0fs  == %s\n", time.Since(d.start).Seconds(), title)
}

func (d *demo) say(format string, args ...any) {
	text := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n       ")
	fmt.Printf("%4.0fs  %s\n", time.Since(d.start).Seconds(), text)
}

// relay passes on a line of nodevouch's log.
func (d *demo) relay(line lab.Line) {
	if strings.HasPrefix(line.Msg, "no addresses written") {
		// The demo comes to those objects at its end.
		return
	}
	subject := cmp.Or(line.Object, line.Node)
	if line.CSR != "" {
		subject = fmt.Sprintf("%s CSR %s of %s", line.Kind, line.CSR, cmp.Or(line.Node, "no node"))
	}
	if line.Level != "info" && line.Reason != "" {
		subject += " (" + line.Reason + ")"
	}
	d.say("nodevouch: %s", strings.TrimSpace(subject+" "+line.Msg))
}

func (d *demo) Fatalf(format string, args ...any) {
	for _, guest := range d.guests {
		fmt.Fprintf(os.Stderr, "\nThe console of %s ends:\n%s\n", guest.Name, guest.Console())
	}
	fmt.Fprintf(os.Stderr, "\nThe demo failed: "+format+"\n", args...)
	os.Exit(1)
}

func (*demo) Helper() {}

// Cleanup has nothing to do: everything ends with the lab's namespaces.
func (*demo) Cleanup(func()) {}
