// Package service installs and removes the systemd service of one cluster, or of all that a pattern finds.
package service

import (
	"fmt"
	"hash/crc32"
	"os"
	"regexp"
	"strings"

	"github.com/nodevouch/nodevouch/internal/config"
)

// mark starts each text file that install may replace and uninstall may remove.
const mark = "# Written by `nodevouch service install`, which replaces any edit.\n"

// Name is a cluster's name, as a part of its unit's.
type Name string

var validName = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]{0,62}$`)

// ParseName takes only names that need no escaping in a unit's name or a path.
func ParseName(text string) (Name, error) {
	if !validName.MatchString(text) {
		return "", fmt.Errorf("the name %q must start with a letter or digit, "+
			"and have up to 63 letters, digits, dots, hyphens and underscores", text)
	}
	return Name(text), nil
}

func (n Name) unit() string { return "nodevouch@" + string(n) + ".service" }

// Each service has whole files of its own. So it needs no package's template,
// and installing one never changes another.
func (n Name) unitPath() string    { return unitDirs()[0] + "/" + n.unit() }
func (n Name) secretsPath() string { return n.unitPath() + ".env" }
func (n Name) copyPath() string    { return copyPrefix + string(n) }

const copyPrefix = "/usr/local/bin/nodevouch@"

// Request is a call of `service install`. HOME must be the account's, since ~
// in a setting stands for it.
type Request struct {
	Name    Name
	Account Account
	// Input has the settings of `run`.
	config.Input
	// Dir is the working directory, and Binary the program to run.
	Dir, Binary string
}

// Plan is what an install writes.
type Plan struct {
	// DryRun is set if the plan is only to be printed.
	DryRun   bool
	Warnings []string

	name Name
	// given has the caller's settings, in a form that means the same to the service.
	given config.Input
	// secrets has the lines for the variables that hold a password.
	secrets string
	unit    unitFile
	// files ends with the unit, since its digest stands for the binary.
	files []file
	// notes say what is done besides writing the unit.
	notes []string
}

// NewPlan checks a request, and writes nothing.
func NewPlan(r Request) (*Plan, error) {
	p := &Plan{name: r.Name, given: r.AsFlags(r.Dir), unit: unitFile{Account: r.Account}}
	if err := p.carrySettings(r); err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(r.Binary)
	if err != nil {
		return nil, err
	}
	p.unit.Command = append([]string{r.Binary, "run"}, p.given.Args()...)
	if !staysInPlace(r.Binary, r.Account) {
		p.unit.Command[0] = r.Name.copyPath()
		p.files = append(p.files, file{r.Name.copyPath(), binary, 0o755})
		p.note("copy %q to %s", r.Binary, r.Name.copyPath())
	}
	if p.secrets != "" {
		p.unit.EnvironmentFile = r.Name.secretsPath()
		p.files = append(p.files, file{r.Name.secretsPath(), []byte(mark + p.secrets), 0o600})
	}
	text, err := p.unit.text()
	// The digest only has to notice a change. Whoever could forge one chooses the binary anyway.
	// The config file has just been read, if there is one.
	settings, _ := os.ReadFile(p.given.File())
	text = fmt.Sprintf("%s# This digest of the binary and the config file tells it when to restart: %08x%08x\n\n%s",
		mark, crc32.ChecksumIEEE(binary), crc32.ChecksumIEEE(settings), text)
	p.files = append(p.files, file{r.Name.unitPath(), []byte(text), 0o644})
	return p, err
}

var systemPath = regexp.MustCompile(`^/(usr|bin|sbin)/[\w@+./-]+$`)

// staysInPlace is false for a binary in a home directory, which SELinux keeps
// systemd from running, and for any other that may be gone after a reboot.
// Another service's copy goes when that service does.
func staysInPlace(binary string, account Account) bool {
	if strings.HasPrefix(binary, account.Home+"/") || strings.HasPrefix(binary, copyPrefix) {
		return false
	}
	return systemPath.MatchString(binary) && account.may("-x", binary)
}

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (p *Plan) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf("# Would "+format+".\n", args...))
}

// String describes the plan. It is the unit file, with the rest in comments.
func (p *Plan) String() string {
	unit := p.files[len(p.files)-1]
	return fmt.Sprintf("%s# Would write this to %s, and enable and start it.\n\n%s",
		strings.Join(p.notes, ""), unit.path, unit.content)
}
