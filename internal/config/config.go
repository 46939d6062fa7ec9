// Package config turns flags, variables and a YAML file into one checked Config.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	envPrefix  = "NODEVOUCH_"
	configFlag = "config"
)

// Config is every setting, checked.
type Config struct {
	Kubeconfig string
	Context    string
	// These are empty unless Machines and BareMetalHosts are in another cluster.
	MachinesKubeconfig, MachinesContext string

	Sources hypervisor.Settings
	Hosts   inventory.Options
	Policy  approver.Policy

	Approve        bool
	PatchAddresses bool
	Once           bool
	DryRun         bool

	// Each of these is empty while it is turned off.
	Listen, AuditLog, ReportDir string

	LogLevel logrus.Level
	LogJSON  bool
	JSON     bool

	// Warnings are to be logged once the log is set up.
	Warnings []string

	noLibvirt bool
}

// value is a setting's text, and where it was written.
type value struct {
	text  string
	where string
}

// AddFlags defines a flag for each setting. A command that needs no cluster
// hides the flags about one, but takes them, so that one line serves both.
func AddFlags(flags *pflag.FlagSet, withCluster bool) {
	flags.SortFlags = false
	for _, s := range settings {
		switch s.shape {
		case boolean:
			flags.Bool(s.name, s.preset == "true", s.usage)
		case single:
			flags.StringP(s.name, s.short, s.preset, s.usage)
		default:
			flags.StringArray(s.name, nil, s.usage)
		}
		flags.Lookup(s.name).Hidden = s.cluster && !withCluster
	}
	flags.String(configFlag, "", "read settings from this YAML `FILE`")
}

// IsPipe reports whether the config file can be read only once.
func IsPipe(flags *pflag.FlagSet) bool {
	info, err := os.Stat(expandHome(cmp.Or(flags.Lookup(configFlag).Value.String(), os.Getenv(envName(configFlag)))))
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// Load reads the settings. A flag beats a variable, which beats the file. A
// list is replaced as a whole.
func Load(flags *pflag.FlagSet, environ []string) (Config, error) {
	env := map[string]string{}
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		env[name] = text
	}
	var file map[string][]value
	if flag := flags.Lookup(configFlag); flag.Changed || env[envName(configFlag)] != "" {
		path := env[envName(configFlag)]
		if flag.Changed {
			path = flag.Value.String()
		}
		var err error
		if file, err = readFile(path); err != nil {
			return Config{}, err
		}
	}

	var cfg Config
	given := map[string]bool{}
	for _, s := range settings {
		var winner []value
		for _, layer := range [][]value{file[s.name], s.fromEnv(env), s.fromFlags(flags)} {
			// A value that is overridden today is checked too: it may not be tomorrow.
			if err := s.applyAll(&Config{}, layer); err != nil {
				return Config{}, err
			}
			if len(layer) > 0 {
				winner = layer
			}
		}
		if given[s.name] = winner != nil; winner == nil {
			winner = s.fallback(env)
		}
		if err := s.applyAll(&cfg, winner); err != nil {
			return Config{}, err
		}
	}
	cfg.Warnings = unknownVariables(env)
	return cfg, cfg.settleSources(given["libvirt"])
}

// settleSources lets a physical lab do without the default libvirt. A --network
// shows that libvirt is expected, so there it is waited for.
func (c *Config) settleSources(libvirtGiven bool) error {
	physical := len(c.Sources.Leases)+len(c.Sources.Reservations) > 0 ||
		slices.ContainsFunc(c.Hosts.Statements, inventory.Statement.ByMAC)
	switch {
	case c.noLibvirt && !physical:
		return errors.New("libvirt is none, so the hosts must come from --leases, --reservations or --host MAC=NAME")
	case c.noLibvirt && len(c.Hosts.Networks) > 0:
		return errors.New("libvirt is none, so --network would choose nothing; use --only to choose among the hosts")
	case !c.noLibvirt && !libvirtGiven:
		c.Sources.LibvirtOptional = physical && len(c.Hosts.Networks) == 0
	}
	return nil
}

func envName(setting string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

func (s setting) fromEnv(env map[string]string) []value {
	name := envName(s.name)
	texts := strings.Fields(env[name])
	if len(texts) > 0 && !s.shape.isList() {
		texts = []string{env[name]}
	}
	return valuesAt(name, texts)
}

func (s setting) fromFlags(flags *pflag.FlagSet) []value {
	flag := flags.Lookup(s.name)
	if !flag.Changed {
		return nil
	}
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return valuesAt("--"+s.name, list.GetSlice())
	}
	return valuesAt("--"+s.name, []string{flag.Value.String()})
}

func (s setting) fallback(env map[string]string) []value {
	if text := cmp.Or(env[s.foreignEnv], s.preset); text != "" {
		return []value{{text, s.foreignEnv}}
	}
	return nil
}

func valuesAt(where string, texts []string) []value {
	var values []value
	for _, text := range texts {
		values = append(values, value{text, where})
	}
	return values
}

func (s setting) applyAll(cfg *Config, values []value) error {
	for _, v := range values {
		texts := []string{v.text}
		if s.shape == commaList {
			texts = strings.Split(v.text, ",")
		}
		for _, text := range texts {
			// An unset shell variable must not quietly widen the scope.
			if text = strings.TrimSpace(text); text == "" {
				return fmt.Errorf("%s: the value is empty", v.where)
			}
			if err := s.apply(cfg, text); err != nil {
				return fmt.Errorf("%s: %w", v.where, err)
			}
		}
	}
	return nil
}

// unknownVariables are no error, since Kubernetes gives a pod variables that
// are named after Services, and one may be called nodevouch.
func unknownVariables(env map[string]string) []string {
	var warnings []string
	for name := range env {
		known := name == envName(configFlag) || strings.HasPrefix(name, envPrefix+"TEST_") ||
			slices.ContainsFunc(settings, func(s setting) bool { return envName(s.name) == name })
		if strings.HasPrefix(name, envPrefix) && !known {
			warnings = append(warnings, "the variable "+name+" is no setting, and is ignored")
		}
	}
	slices.Sort(warnings)
	return warnings
}
