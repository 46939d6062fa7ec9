package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// manPagesCommand is for packaging. cobra's doc package writes the pages. The rest of this file
// prepares the help for it, and corrects what mandoc would warn of.
func manPagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "man-pages DIR", Short: "Write this version's man pages", Hidden: true, Args: cobra.ExactArgs(1),
	}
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
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			if err := writeManPages(sub, dir, date); err != nil {
				return err
			}
		}
	}
	describeInMarkdown(cmd)
	cmd.DisableAutoGenTag = true
	var page strings.Builder
	header := &doc.GenManHeader{Date: &time.Time{}, Source: "nodevouch", Manual: "User Commands"}
	if err := doc.GenMan(cmd, header, &page); err != nil {
		return err
	}
	// cobra gives only the month, which mandoc takes for no date. And roff would make
	// these characters typographic, so that a flag could not be searched for or pasted.
	toRoff := strings.NewReplacer(header.Date.Format("Jan 2006"), date,
		`\-`, `\-`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`)
	return os.WriteFile(filepath.Join(dir, manName(cmd)+".1"), []byte(toRoff.Replace(page.String())), 0o644)
}

func manName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

var markdownSyntax = regexp.MustCompile("[\\\\*_`<\\[#]")

func escapeMarkdown(text string) string { return markdownSyntax.ReplaceAllString(text, `\$0`) }

// describeInMarkdown rewrites a command's help, which cobra's doc takes for Markdown.
// It lists the flags there and hides them, since doc would not name their values.
func describeInMarkdown(cmd *cobra.Command) {
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	var text strings.Builder
	for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
		// A paragraph that starts with a tab is code, and is taken as it is.
		if !strings.HasPrefix(paragraph, "\t") {
			paragraph = escapeMarkdown(paragraph)
		}
		text.WriteString(paragraph + "\n\n")
	}
	if cmd.HasAvailableSubCommands() {
		cmd.Use += " COMMAND"
		text.WriteString("# COMMANDS\n")
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(&text, "**%s**\n: %s\n\n", sub.Name(), sub.Short)
		}
	}
	if !strings.Contains(cmd.Use, "[flags]") {
		cmd.Use += " [flags]"
	}
	text.WriteString("# OPTIONS\n")
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			text.WriteString(optionInMarkdown(flag))
		}
		flag.Hidden = true
	})
	if !cmd.HasParent() {
		fmt.Fprintf(&text, "# EXIT STATUS\n0 when done, %d when the work failed or a condition was not met, "+
			"and %d for bad usage or config.\n\n", exitFailed, exitUsage)
		text.WriteString("# FILES\nThe packages put the manual into /usr/share/doc/nodevouch.")
	}
	cmd.Long = text.String()
}

func optionInMarkdown(flag *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(flag)
	name := "**--" + flag.Name + "** " + escapeMarkdown(value)
	if flag.Shorthand != "" {
		name = "**-" + flag.Shorthand + "**, " + name
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		usage += " (default: " + flag.DefValue + ")"
	}
	return name + "\n: " + escapeMarkdown(usage) + "\n\n"
}
