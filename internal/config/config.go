// Package config turns flags, variables and a YAML file into one checked Config.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
)

const (
	envPrefix  = "NODEVOUCH_"
	configFlag = "config"
)

// Config is every setting, checked.
type Config struct {
	Kubeconfig string
	Context    string
	// Clusters has the absolute patterns of several clusters' kubeconfigs, and Cluster may pick one by its name.
	Clusters []string
	Cluster  string
	// These are empty unless Machines and BareMetalHosts are in another cluster.
	MachinesKubeconfig, MachinesContext string

	Sources hypervisor.Settings
	Probe   probe.Settings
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
	// isBlank is set if no config file has any key.
	isBlank bool
	// overridden has a sentence for each key of the file, other than a list, that a flag or a variable overrides.
	overridden []string
	// texts has each setting's values, in one spelling.
	texts map[string][]string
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
	cfg = Config{Warnings: unknownVariables(in.Env), texts: map[string][]string{}, isBlank: len(file) == 0}
	// layers has where each setting was given, from 1 for the file up.
	layers := map[string]int{}
	for _, s := range settings {
		var winner []value
		for i, layer := range [][]value{
			file[s.name],
			valuesAt(Variable(s.name), in.fromEnv(s)),
			valuesAt("the service's --"+s.name, in.service[s.name]),
			valuesAt("--"+s.name, in.Flags[s.name]),
		} {
			layer = in.items(s, layer)
			// A value that is overridden today is checked too: it may not be tomorrow.
			if err := s.applyAll(&Config{}, layer); err != nil {
				return Config{}, err
			}
			if len(layer) > 0 {
				cfg.Warnings = append(cfg.Warnings, s.warnOfLostValues(winner, layer)...)
				winner, layers[s.name] = layer, i+1
			}
		}
		own := in.items(s, file[s.name])
		if own != nil && !s.shape.isList() && !slices.Equal(s.canonical(own), s.canonical(winner)) {
			cfg.overridden = append(cfg.overridden, own[0].where+" has no effect, since "+winner[0].where+" beats it")
		}
		if text := cmp.Or(in.Env[s.otherVariable], s.preset); winner == nil && text != "" {
			winner = []value{{text, s.otherVariable}}
		}
		if err := s.applyAll(&cfg, winner); err != nil {
			return Config{}, err
		}
		cfg.texts[s.name] = s.canonical(winner)
	}
	cfg.Sources.DNSDomains = cfg.Hosts.DNSDomains
	cfg.Policy.RequireKubelet = cfg.Policy.RequireKubelet && cfg.Probe.Probe
	err = cmp.Or(cfg.checkSources(layers["libvirt"] > 0), cfg.checkClusters(layers))
	return cfg, err
}

// items splits values at their commas, where the setting allows that, and trims them.
func (in Input) items(s setting, values []value) (items []value) {
	for _, v := range values {
		texts := []string{v.text}
		if s.shape == commaList {
			texts = strings.Split(v.text, ",")
		}
		for _, text := range texts {
			text = strings.TrimSpace(text)
			if s.isPath {
				text = in.expandHome(s, text)
			}
			items = append(items, value{text, v.where})
		}
	}
	return items
}

// warnOfLostValues warns of a list that loses values to another. It quotes none, since one may hold a password.
func (s setting) warnOfLostValues(before, after []value) []string {
	lost := lo.Without(s.canonical(before), s.canonical(after)...)
	if !s.shape.isList() || len(lost) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s replaces the whole list from %s, and so drops %d of its %d values; "+
		"to keep them, add to that list instead", after[0].where, before[0].where, len(lost), len(before))}
}

// canonical gives values that mean the same the same text.
func (s setting) canonical(values []value) (texts []string) {
	for _, v := range values {
		switch {
		case s.isPath:
			v.text, _ = filepath.Abs(v.text)
		case s.shape == boolean && !truth[strings.ToLower(v.text)]:
			continue
		case s.shape == boolean:
			v.text = "true"
		}
		texts = append(texts, v.text)
	}
	return texts
}

// Texts returns the values of all settings. Paths are absolute.
func (c Config) Texts() []string { return lo.Flatten(lo.Values(c.texts)) }

// Differences names the settings that have other values in other.
func (c Config) Differences(other Config) (names []string) {
	for _, s := range settings {
		if !slices.Equal(c.texts[s.name], other.texts[s.name]) {
			names = append(names, s.name)
		}
	}
	return names
}

// checkSources lets a physical lab do without the default libvirt. A --network
// shows that libvirt is expected, so there it is waited for.
func (c *Config) checkSources(libvirtGiven bool) error {
	physical := len(c.Sources.Leases)+len(c.Sources.Reservations) > 0 ||
		slices.ContainsFunc(c.Hosts.ManualEntries, inventory.ManualEntry.ByMAC)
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
		// An unset shell variable must not quietly widen the scope.
		if v.text == "" {
			return fmt.Errorf("%s: the value is empty", v.where)
		}
		if err := s.apply(cfg, v.text); err != nil {
			return fmt.Errorf("%s: %w", v.where, s.withoutURI(err, v.text))
		}
	}
	return nil
}

// withoutURI replaces an error that may quote a URI which was given to the wrong setting,
// since that can hold a password. Package libvirt leaves it out of its own errors.
func (s setting) withoutURI(err error, text string) error {
	if s.name != "libvirt" && strings.Contains(text, "://") {
		return errors.New("this setting takes no URI")
	}
	return err
}

// unknownVariables are no error, since Kubernetes gives a pod variables that
// are named after Services, and one may be called nodevouch.
func unknownVariables(env map[string]string) []string {
	var warnings []string
	for name := range env {
		known := strings.HasPrefix(name, envPrefix+"TEST_") ||
			slices.ContainsFunc(allFlags, func(s setting) bool { return Variable(s.name) == name })
		if strings.HasPrefix(name, envPrefix) && !known {
			warnings = append(warnings, "the variable "+name+" is not a setting, and is ignored")
		}
	}
	slices.Sort(warnings)
	return warnings
}
