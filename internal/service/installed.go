package service

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/nodevouch/nodevouch/internal/config"
)

const (
	templateUnit = "nodevouch@.service"
	// anyName reads the template itself, whose paths then are patterns.
	anyName Name = "*"
)

// unitDirs has the directories of units, the one that wins first. The variable is systemd's own.
func unitDirs() []string {
	const usual = "/etc/systemd/system:/run/systemd/system:/usr/local/lib/systemd/system:" +
		"/usr/lib/systemd/system:/lib/systemd/system"
	list := os.Getenv("SYSTEMD_UNIT_PATH")
	if list == "" || strings.HasSuffix(list, ":") {
		list += usual
	}
	return filepath.SplitList(list)
}

// inUnitDirs finds a pattern's files in every directory of units.
func inUnitDirs(patterns ...string) (paths []string) {
	for _, dir := range unitDirs() {
		for _, pattern := range patterns {
			matches, _ := filepath.Glob(filepath.Join(dir, pattern))
			paths = append(paths, matches...)
		}
	}
	return paths
}

// Installed is a service as its unit describes it, whoever wrote that.
type Installed struct {
	Name Name
	// User is empty for the template's own user.
	User string
	// Input is what it gives to `nodevouch run`.
	config.Input
}

var nameInFile = regexp.MustCompile(`^nodevouch@(.+)\.service$|^(.+)\.yaml$`)

// Names lists the services that are installed, or that the template has a config file for.
func Names() []Name {
	paths := inUnitDirs("nodevouch@?*.service", "*.wants/nodevouch@?*.service")
	if template, _ := read(anyName); filepath.Base(template.File()) == "*.yaml" {
		configs, _ := filepath.Glob(template.File())
		paths = append(paths, configs...)
	}
	var names []Name
	for _, path := range paths {
		name, err := ParseName(nameInFile.ReplaceAllString(filepath.Base(path), "$1$2"))
		if err == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Find reads a service's unit. Along with an error, it returns as much as it could read.
func Find(name Name) (Installed, error) {
	names := Names()
	switch {
	case len(names) == 0:
		return Installed{}, errors.New("this machine has no nodevouch service; `nodevouch service install` makes one")
	case !slices.Contains(names, name):
		return Installed{}, fmt.Errorf("there is no service %s; this machine has %s",
			name, strings.Trim(fmt.Sprint(names), "[]"))
	}
	return read(name)
}

func read(name Name) (Installed, error) {
	s := Installed{Name: name, Input: config.Input{Env: map[string]string{}}}
	unit, err := readUnit(name)
	if err != nil {
		return s, err
	}
	s.User = lo.LastOrEmpty(unit["User"])
	variables := unit["Environment"]
	var unreadable error
	for _, path := range unit["EnvironmentFile"] {
		more, err := readVariables(path)
		variables = append(variables, more...)
		unreadable = cmp.Or(unreadable, err)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags, true)
	s.Input = config.NewInput(flags, variables)
	command := expand(unit["ExecStart"], s.Env)
	if len(command) < 2 || command[1] != "run" {
		return s, fmt.Errorf("%s does not start `nodevouch run`; see `systemctl cat %[1]s`", name.unit())
	}
	if err := flags.Parse(command[2:]); err != nil {
		return s, fmt.Errorf("%s may be a newer nodevouch's: %w", name.unit(), err)
	}
	s.Flags = config.NewInput(flags, nil).Flags
	// It must not fall back on the caller's kubeconfig.
	home := cmp.Or(s.Env["HOME"], "/")
	s.Env["KUBECONFIG"] = cmp.Or(s.Env["KUBECONFIG"], filepath.Join(home, ".kube", "config"))
	return s, unreadable
}

// readUnit returns the words of the settings that make up the command, with the drop-ins'.
func readUnit(name Name) (map[string][]string, error) {
	paths, dropIns := inUnitDirs(templateUnit), inUnitDirs(templateUnit+".d/*.conf")
	if name != anyName {
		paths = append(inUnitDirs(name.unit()), paths...)
		dropIns = append(inUnitDirs(name.unit()+".d/*.conf"), dropIns...)
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s is enabled, but its unit is gone; install it again, or uninstall it", name.unit())
	}
	paths = paths[:1]
	byFile := lo.GroupBy(dropIns, filepath.Base)
	for _, file := range slices.Sorted(maps.Keys(byFile)) {
		paths = append(paths, byFile[file][0])
	}
	specifiers := strings.NewReplacer("%%", "%", "%i", string(name), "%I", string(name))
	unit := map[string][]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		text := strings.ReplaceAll(string(content), "\\\n", " ")
		for _, match := range commandSetting.FindAllStringSubmatch(text, -1) {
			key := match[1]
			words, err := shellquote.Split(specifiers.Replace(match[2]))
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", path, key, err)
			}
			unit[key] = append(unit[key], words...)
			if len(words) == 0 {
				delete(unit, key)
			}
		}
	}
	return unit, nil
}

var (
	commandSetting = regexp.MustCompile(`(?m)^[ \t]*(ExecStart|User|Environment|EnvironmentFile)[ \t]*=(.*)$`)
	wholeVariable  = regexp.MustCompile(`^\$(\w+)$`)
	innerVariable  = regexp.MustCompile(`\$\$|\$\{\w+}`)
)

// expand puts variables into a command line, as systemd does.
func expand(words []string, env map[string]string) []string {
	return lo.FlatMap(words, func(word string, _ int) []string {
		if wholeVariable.MatchString(word) {
			return strings.Fields(env[word[1:]])
		}
		return []string{innerVariable.ReplaceAllStringFunc(word, func(variable string) string {
			return lo.Ternary(variable == "$$", "$", env[strings.Trim(variable, "${}")])
		})}
	})
}

// readVariables reads an EnvironmentFile. One whose path starts with - may be absent.
func readVariables(setting string) (variables []string, err error) {
	path, optional := strings.CutPrefix(setting, "-")
	content, err := os.ReadFile(path)
	switch {
	case optional && errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("some of the service's settings cannot be read: %w", err)
	}
	for line := range strings.Lines(string(content)) {
		if words, err := shellquote.Split(line); err == nil && len(words) > 0 {
			variables = append(variables, strings.Join(words, " "))
		}
	}
	return variables, nil
}

// Export gives this process those of the service's variables that libraries read.
func (s Installed) Export() error {
	var errs []error
	for _, name := range append([]string{"KUBECONFIG"}, proxyVariables...) {
		errs = append(errs, os.Setenv(name, s.Env[name]))
	}
	for _, name := range []string{"HOME", "XDG_RUNTIME_DIR"} {
		errs = append(errs, os.Setenv(name, cmp.Or(s.Env[name], os.Getenv(name))))
	}
	return errors.Join(errs...)
}
