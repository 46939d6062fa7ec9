package config

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// Input is what a command was given: the values of its flags by name, and its variables.
type Input struct {
	Flags map[string][]string
	Env   map[string]string
	// SudoHome is the home directory of the user who called sudo, if one did. ~ in a pattern stands for it.
	SudoHome string
	// service has the flags of the service whose settings are taken. Flags beat them.
	service map[string][]string
}

// NewInput takes flags that AddFlags has defined.
func NewInput(flags *pflag.FlagSet, environ []string) Input {
	in := Input{Flags: map[string][]string{}, Env: map[string]string{}}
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

// ownSettings say how a command prints and logs, and so are never taken from a service.
var ownSettings = []string{"output", "log-level", "log-format"}

// Over returns a service's input with these flags laid over it. The caller's
// variables are left out, since the service does not have them.
func (in Input) Over(service Input) Input {
	out := Input{Flags: in.Flags, Env: maps.Clone(service.Env), service: maps.Clone(service.Flags)}
	for _, name := range ownSettings {
		delete(out.service, name)
		out.Env[Variable(name)] = in.Env[Variable(name)]
	}
	return out
}

// File is the path of the config file, or empty.
func (in Input) File() string {
	paths := slices.Concat(in.Flags[configFlag], in.service[configFlag], []string{in.Env[Variable(configFlag)]})
	return in.expandHome(setting{}, paths[0])
}

// expandHome does what a shell does not do after = or in a file.
func (in Input) expandHome(s setting, path string) string {
	home := cmp.Or(in.Env["HOME"], os.Getenv("HOME"))
	if s.isGlob {
		home = cmp.Or(in.SudoHome, home)
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok && home != "" {
		return s.under(home, rest)
	}
	return path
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
	out := Input{Flags: map[string][]string{}, Env: map[string]string{}}
	for _, s := range allFlags {
		texts := in.Flags[s.name]
		if len(texts) == 0 {
			texts = in.fromEnv(s)
		}
		for _, text := range texts {
			text = strings.TrimSpace(text)
			switch {
			case s.isPath:
				text = in.absolute(s, text, dir)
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
func (in Input) Absolute(path, dir string) string { return in.absolute(setting{}, path, dir) }
