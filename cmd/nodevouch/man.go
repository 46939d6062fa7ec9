package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// manPagesCommand is for packaging. It writes roff itself, since cobra's own
// generator would link a Markdown library and read the * in a glob as emphasis.
func manPagesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "man-pages DIR", Short: "Write this version's man pages", Hidden: true, Args: cobra.ExactArgs(1)}
	date := cmd.Flags().String("date", time.Now().Format(time.DateOnly), "the pages' `DATE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := os.MkdirAll(args[0], 0o755); err != nil {
			return err
		}
		return writeManPages(cmd.Root(), args[0], *date)
	}
	return cmd
}

func writeManPages(cmd *cobra.Command, dir, date string) error {
	for _, sub := range listedCommands(cmd) {
		if err := writeManPages(sub, dir, date); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, manName(cmd)+".1"), []byte(manPage(cmd, date)), 0o644)
}

func listedCommands(cmd *cobra.Command) []*cobra.Command {
	var listed []*cobra.Command
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			listed = append(listed, sub)
		}
	}
	return listed
}

func manName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func manPage(cmd *cobra.Command, date string) string {
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	var page roff
	page.request(`TH %s 1 %s nodevouch "User Commands"`, strings.ToUpper(manName(cmd)), date)
	// A hyphenated flag could not be searched for, or copied.
	page.request("nh")
	page.request("ad l")
	page.request("SH NAME")
	page.text(manName(cmd) + " - " + cmd.Short)
	page.request("SH SYNOPSIS")
	if cmd.HasAvailableSubCommands() {
		page.text(cmd.CommandPath() + " COMMAND [flags]")
	} else {
		page.text(cmd.UseLine())
	}
	page.request("SH DESCRIPTION")
	page.paragraphs(cmp.Or(cmd.Long, cmd.Short+"."))

	if cmd.HasAvailableSubCommands() {
		page.request("SH COMMANDS")
	}
	for _, sub := range listedCommands(cmd) {
		page.request("TP")
		page.request("BR %s (1)", roffEscapes.Replace(manName(sub)))
		page.text(sub.Short)
	}
	page.request("SH OPTIONS")
	cmd.LocalFlags().VisitAll(page.option)
	cmd.InheritedFlags().VisitAll(page.option)
	if cmd.HasExample() {
		page.request("SH EXAMPLES")
		page.verbatim(cmd.Example)
	}
	if cmd.HasParent() {
		page.request("SH SEE ALSO")
		page.request("BR %s (1)", roffEscapes.Replace(manName(cmd.Parent())))
		return page.String()
	}
	page.request("SH EXIT STATUS")
	page.text(fmt.Sprintf("0 when done, %d when the work failed or a condition was not met, and %d for bad usage or config.", exitFailed, exitUsage))
	page.request("SH SEE ALSO")
	page.text("The manual, which the packages put into /usr/share/doc/nodevouch.")
	return page.String()
}

// roff is a page in the man macros.
type roff struct{ strings.Builder }

// roffEscapes keeps each character as it is typed, where roff would make it typographic.
var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\t", "    ")

func (r *roff) request(format string, args ...any) {
	r.WriteString("." + fmt.Sprintf(format, args...) + "\n")
}

func (r *roff) text(text string) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, ".") {
			r.WriteString(`\&`)
		}
		r.WriteString(strings.TrimRight(roffEscapes.Replace(line), " \n") + "\n")
	}
}

func (r *roff) verbatim(text string) {
	r.request("nf")
	r.text(text)
	r.request("fi")
}

// paragraphs fills prose, and leaves alone a paragraph that has indented lines.
func (r *roff) paragraphs(text string) {
	for i, paragraph := range strings.Split(strings.TrimSpace(text), "\n\n") {
		if i > 0 {
			r.request("PP")
		}
		if lines := "\n" + paragraph; strings.Contains(lines, "\n ") || strings.Contains(lines, "\n\t") {
			r.verbatim(paragraph)
		} else {
			r.text(paragraph)
		}
	}
}

func (r *roff) option(flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	value, usage := pflag.UnquoteUsage(flag)
	r.request("TP")
	if flag.Shorthand != "" {
		r.WriteString(`\fB\-` + flag.Shorthand + `\fR, `)
	}
	r.WriteString(`\fB\-\-` + roffEscapes.Replace(flag.Name) + `\fR`)
	if value != "" {
		r.WriteString(` \fI` + roffEscapes.Replace(value) + `\fR`)
	}
	r.WriteString("\n")
	switch flag.DefValue {
	case "", "false", "0", "0s", "[]":
		r.text(usage)
	default:
		r.text(usage + " (default: " + flag.DefValue + ")")
	}
}
