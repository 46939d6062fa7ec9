package config

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// Given is one value of a setting.
type Given struct{ Name, Text string }

// Flag writes it as an argument.
func (g Given) Flag() string { return "--" + g.Name + "=" + g.Text }

// Variable is the name of the setting's variable.
func (g Given) Variable() string { return envName(g.Name) }

// Gather returns what the flags and variables give, for a process that has
// neither those variables nor the working directory dir. The config file is
// named and not read, so that it can still be edited.
func Gather(flags *pflag.FlagSet, env map[string]string, dir string) []Given {
	var given []Given
	for _, s := range append([]setting{{name: configFlag, isPath: true}}, settings...) {
		values := s.fromFlags(flags)
		if len(values) == 0 {
			values = s.fromEnv(env)
		}
		for _, v := range values {
			text := strings.TrimSpace(v.text)
			switch {
			case s.isPath:
				text = Absolute(text, dir)
			case s.shape == boolean:
				text = flagBool(text)
			}
			given = append(given, Given{s.name, text})
		}
	}
	return given
}

// flagBool rewords a variable's yes or off, which a flag does not take.
func flagBool(text string) string {
	var on bool
	if setBool(func(*Config) *bool { return &on })(nil, text) != nil {
		return text
	}
	return strconv.FormatBool(on)
}

// Absolute resolves a path that starts from dir, or with ~/.
func Absolute(path, dir string) string {
	if path = expandHome(path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
