// Package config turns flags, variables and a YAML file into one checked Config.
package config

import (
	"cmp"
	"errors"
	"fmt"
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
	Inquiry hypervisor.InquirySettings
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
	// Export is the output format, if it is another program's.
	Export string

	// Warnings are to be logged once the log is set up.
	Warnings []string

	noLibvirt bool
	// resolverWord is none or system, if --dns-server says one of those.
	resolverWord string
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

// Load reads the settings. A flag beats a variable, which beats the file. A
// list is replaced as a whole.
func (in Input) Load() (cfg Config, err error) {
	var file map[string][]value
	if in.File() != "" || in.Flags[configFlag] != nil {
		file, err = readFile(in.File())
		if err != nil {
			return Config{}, err
		}
	}
	given := map[string]bool{}
	for _, s := range settings {
		var winner []value
		if text := cmp.Or(in.Env[s.foreignEnv], s.preset); text != "" {
			winner = []value{{text, s.foreignEnv}}
		}
		variable, flag := valuesAt(Variable(s.name), in.fromEnv(s)), valuesAt("--"+s.name, in.Flags[s.name])
		for _, layer := range [][]value{file[s.name], variable, flag} {
			// A value that is overridden today is checked too: it may not be tomorrow.
			if err := s.applyAll(&Config{}, layer); err != nil {
				return Config{}, err
			}
			if len(layer) > 0 {
				winner = layer
				given[s.name] = true
			}
		}
		if err := s.applyAll(&cfg, winner); err != nil {
			return Config{}, err
		}
	}
	cfg.Warnings = unknownVariables(in.Env)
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
			text = strings.TrimSpace(text)
			if text == "" {
				return fmt.Errorf("%s: the value is empty", v.where)
			}
			if s.isPath {
				text = expandHome(text)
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
		known := strings.HasPrefix(name, envPrefix+"TEST_") ||
			slices.ContainsFunc(allFlags, func(s setting) bool { return Variable(s.name) == name })
		if strings.HasPrefix(name, envPrefix) && !known {
			warnings = append(warnings, "the variable "+name+" is no setting, and is ignored")
		}
	}
	slices.Sort(warnings)
	return warnings
}
