package snapshot

// Advice says what to do about something.
type Advice struct {
	Fix string `json:"fix,omitempty"`
	// Command is the shell command that Fix names, if it names one to paste.
	Command string `json:"command,omitempty"`
}

// advise is for a fix that names no command.
func advise(fix string) Advice { return Advice{Fix: fix} }

// adviseCommand is for words that lead up to a command.
func adviseCommand(words, command string) Advice { return Advice{words + " " + command, command} }

// after puts more words before the fix.
func (a Advice) after(words string) Advice { return Advice{words + a.Fix, a.Command} }
