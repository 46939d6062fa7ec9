package snapshot

import (
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// shownLines is how many of a console's last lines `explain` shows.
const shownLines = 10

// Console says whether the log of a domain's console can be read. It has none of the guest's text.
type Console struct {
	// Log is the file's path. It is empty if the domain keeps no log.
	Log string `json:"log,omitempty"`
	// Unread is why nothing is known of the console, and the advice is how to change that.
	Unread string `json:"unread,omitempty"`
	Advice
}

// newConsole is nil for a domain whose console has not been looked for.
func newConsole(h *inventory.Host, activity inventory.Activity) *Console {
	switch c := activity.Console; {
	case !c.WasSought || h.State == inventory.Off && c.Path == "":
		return nil
	case c.Remote:
		return &Console{Log: c.Path, Unread: "its console is on another hypervisor, where nodevouch reads none"}
	case c.Path == "":
		const how = "to add one from its next start, put <log file='/var/log/libvirt/qemu/NAME-console.log'/> into its " +
			"<serial>, and <bios useserial='yes'/> into its <os>:"
		return &Console{Unread: "its console has no log", Advice: adviseCommand(how, "virsh edit "+ShellWord(h.Domain))}
	case c.Problem != nil:
		return &Console{Log: c.Path, Unread: c.Problem.Found, Advice: Advice{c.Problem.Fix, c.Problem.Command}}
	}
	return &Console{Log: activity.Console.Path}
}

// UnreadConsoles returns the hosts whose console might show why they have not asked, if it were made readable.
func (s Snapshot) UnreadConsoles() []Host {
	return keep(s.Hosts, func(h Host) bool {
		if h.Console == nil || h.Console.Fix == "" || h.Progress == nil {
			return false
		}
		p := h.Progress
		hasYetToAsk := p.Stage != StageOff && p.Stage.Before(StageClientCSR) && p.Lacks != lacksName
		isUnexplained := slices.Contains([]Cause{"", CauseIdle, CauseKubeletCannotAsk}, p.Cause)
		return hasYetToAsk && isUnexplained && h.Status().HeldUp()
	})
}

// ConsoleText is the end of a console. A console can hold passwords, and reports are often public.
// So [Build] never adds it to a snapshot, and JSON never has it.
type ConsoleText struct {
	// Error is the last line that shows a fault, if the guest has not got further since.
	Error string
	Lines []string
}

// WithConsoleTexts returns the snapshot with the end of each console, for `explain`.
func (s Snapshot) WithConsoleTexts(activities map[string]inventory.Activity) Snapshot {
	s.ConsoleTexts = map[string]ConsoleText{}
	for uuid, activity := range activities {
		lines := activity.Console.Lines
		text := ConsoleText{Lines: slices.Clone(lines[max(len(lines)-shownLines, 0):])}
		if kind, at := lastMessage(lines); kind != noFault {
			text.Error = lines[at]
		}
		s.ConsoleTexts[uuid] = text
	}
	return s
}
