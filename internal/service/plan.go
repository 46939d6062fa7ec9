// Package service installs and removes the systemd service of one cluster.
package service

import (
	"fmt"
	"hash/crc64"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/pflag"
)

// mark starts each text file that install may replace and uninstall may remove.
const mark = "# Written by `nodevouch service install`, which replaces any edit.\n"

// Name is a cluster's name, as a part of its unit's.
type Name string

var validName = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]{0,62}$`)

// ParseName takes only names that need no escaping in a unit's name or a path.
func ParseName(text string) (Name, error) {
	if !validName.MatchString(text) {
		return "", fmt.Errorf("the name %q must start with a letter or digit, and have up to 63 letters, digits, dots, hyphens and underscores", text)
	}
	return Name(text), nil
}

func (n Name) unit() string { return "nodevouch@" + string(n) + ".service" }

// Each service has whole files of its own. So it needs no package's template,
// and installing one never changes another.
func (n Name) unitPath() string    { return "/etc/systemd/system/" + n.unit() }
func (n Name) secretsPath() string { return n.unitPath() + ".env" }
func (n Name) copyPath() string    { return copyPrefix + string(n) }

const copyPrefix = "/usr/local/bin/nodevouch@"

// Request is a call of `service install`. HOME must be the account's, since ~
// in a setting stands for it.
type Request struct {
	Name    Name
	Account Account
	// Flags has the settings of `run`.
	Flags   *pflag.FlagSet
	Environ []string
	// Dir is the working directory, and Binary the program to run.
	Dir, Binary string
}

// Plan is what an install writes.
type Plan struct {
	// DryRun is set if the plan is only to be printed.
	DryRun   bool
	Warnings []string

	name    Name
	account Account
	unit    string
	secrets []string
	// source is the binary as it is now, and binary where the service finds it.
	source, binary string
	command        []string
	writable       []string
}

// NewPlan checks a request, and writes nothing.
func NewPlan(r Request) (*Plan, error) {
	s, err := newSettings(r)
	if err != nil {
		return nil, err
	}
	p := &Plan{
		DryRun: s.dryRun, Warnings: s.warnings,
		name: r.Name, account: r.Account, secrets: s.secrets, source: r.Binary, binary: r.Binary, writable: s.writable(),
	}
	if !staysInPlace(r.Binary, r.Account) {
		p.binary = r.Name.copyPath()
	}
	p.command = append([]string{p.binary, "run"}, s.flags()...)
	unit := unitFile{
		User: r.Account.inUnit(), UID: r.Account.UID, GID: r.Account.GID,
		Command: p.command, Environment: s.variables, Writable: p.writable,
	}
	for _, secret := range p.secrets {
		if name, _, _ := strings.Cut(secret, "="); !utf8.ValidString(secret) || strings.ContainsFunc(secret, unicode.IsControl) {
			return nil, fmt.Errorf("%s has a control character or is not UTF-8", name)
		}
		unit.EnvironmentFile = r.Name.secretsPath()
	}
	text, err := unit.text()
	if err != nil {
		return nil, err
	}
	digest, err := digestOf(append(s.values("config"), r.Binary)...)
	if err != nil {
		return nil, err
	}
	p.unit = mark + "# This digest of the binary and the config file tells it when to restart: " + digest + "\n\n" + text
	return p, nil
}

var systemPath = regexp.MustCompile(`^/(usr|bin|sbin)/[\w@+./-]+$`)

// staysInPlace is false for a binary in a home directory, which SELinux keeps
// systemd from running, and for any other that may be gone after a reboot.
// Another service's copy goes when that service does.
func staysInPlace(binary string, account Account) bool {
	return systemPath.MatchString(binary) && !strings.HasPrefix(binary, account.Home+"/") &&
		!strings.HasPrefix(binary, copyPrefix) && account.may("-x", binary)
}

// digestOf only has to notice a change. Whoever could forge one chooses the binary anyway.
func digestOf(paths ...string) (string, error) {
	hash := crc64.New(crc64.MakeTable(crc64.ECMA))
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		_, err = io.Copy(hash, file)
		_ = file.Close()
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

var secretEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")

func (p *Plan) secretsText() string {
	text := mark
	for _, secret := range p.secrets {
		name, value, _ := strings.Cut(secret, "=")
		text += name + `="` + secretEscaper.Replace(value) + "\"\n"
	}
	return text
}

// String describes the plan. It is the unit file, with the rest in comments.
func (p *Plan) String() string {
	var lines []string
	if p.binary != p.source {
		lines = append(lines, fmt.Sprintf("# Would copy %q to %s.", p.source, p.binary))
	}
	for _, dir := range slices.DeleteFunc(slices.Clone(p.writable), exists) {
		lines = append(lines, fmt.Sprintf("# Would make the directory %q for %s.", dir, p.account.Name))
	}
	for _, secret := range p.secrets {
		name, _, _ := strings.Cut(secret, "=")
		lines = append(lines, fmt.Sprintf("# Would write %s, which holds a password, to %s for root alone.", name, p.name.secretsPath()))
	}
	return strings.Join(append(lines, "# Would write this to "+p.name.unitPath()+", and enable and start it.", "", p.unit), "\n")
}
