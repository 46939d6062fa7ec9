package config

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// Input is what a command was given: the values of its flags by name, and its variables.
type Input struct {
	Flags map[string][]string
	Env   map[string]string
}

// NewInput takes flags that AddFlags has defined.
func NewInput(flags *pflag.FlagSet, environ []string) Input {
	in := Input{map[string][]string{}, map[string]string{}}
	flags.Visit(func(flag *pflag.Flag) {
		in.Flags[flag.Name] = []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			in.Flags[flag.Name] = list.GetSlice()
		}
	})
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		in.Env[name] = text
	}
	return in
}

// File is the path of the config file, or empty.
func (in Input) File() string {
	return expandHome(cmp.Or(strings.Join(in.Flags[configFlag], ""), in.Env[Variable(configFlag)]))
}

// IsPipe reports whether a file can be read only once.
func IsPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// Variable is the name of a setting's variable.
func Variable(setting string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

func (in Input) fromEnv(s setting) []string {
	text := in.Env[Variable(s.name)]
	words := strings.Fields(text)
	if len(words) > 0 && !s.shape.isList() {
		return []string{text}
	}
	return words
}

// AsFlags returns the same settings for a process that has neither these variables
// nor the working directory dir. The config file is named and not read.
func (in Input) AsFlags(dir string) Input {
	out := Input{map[string][]string{}, map[string]string{}}
	for _, s := range allFlags {
		texts := in.Flags[s.name]
		if len(texts) == 0 {
			texts = in.fromEnv(s)
		}
		for _, text := range texts {
			text = strings.TrimSpace(text)
			switch {
			case s.isPath:
				text = Absolute(text, dir)
			case s.shape == boolean:
				// A flag does not take a variable's yes or off.
				text = strconv.FormatBool(truth[strings.ToLower(text)])
			}
			out.Flags[s.name] = append(out.Flags[s.name], text)
		}
	}
	return out
}

// Args writes the flags as arguments.
func (in Input) Args() []string {
	var args []string
	for _, s := range allFlags {
		for _, text := range in.Flags[s.name] {
			args = append(args, "--"+s.name+"="+text)
		}
	}
	return args
}

// Absolute resolves a path that starts from dir, or with ~/.
func Absolute(path, dir string) string {
	path = expandHome(path)
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
