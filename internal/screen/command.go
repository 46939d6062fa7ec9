package screen

import (
	"regexp"
	"strings"
)

var shellWords = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\\.|[^ ])+`)

// WrapCommand breaks lines only between words, so that the command can be pasted.
func WrapCommand(command, indent string) string {
	const continued = ` \`
	var done, line string
	words := shellWords.FindAllString(command, -1)
	for i, word := range words {
		needed := len(word) + len(continued)
		if word == "|" || i == len(words)-1 {
			// What follows a pipe stays together.
			needed = len(strings.Join(words[i:], " "))
		}
		switch {
		case line == "":
			line = indent + word
		case len(line)+1+needed > Width:
			done += line + continued + "\n"
			line = indent + "  " + word
		default:
			line += " " + word
		}
	}
	return done + line
}
