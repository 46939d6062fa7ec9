package service

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nodevouch/nodevouch/internal/config"
)

// proxyVariables are those that client-go obeys.
var proxyVariables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"}

// settings is what makes the service do as `nodevouch run` would in the caller's place.
type settings struct {
	given []config.Given
	// variables and secrets are lists of NAME=VALUE. Secrets hold a password.
	variables, secrets []string
	// effective is what the service will make of them, with its config file.
	effective config.Config
	dryRun    bool
	warnings  []string
}

func newSettings(r Request) (*settings, error) {
	env := map[string]string{}
	for _, entry := range r.Environ {
		name, text, _ := strings.Cut(entry, "=")
		env[name] = text
	}
	s := &settings{given: config.Gather(r.Flags, env, r.Dir), variables: []string{"HOME=" + r.Account.Home}}
	// This comes before the read: root would hang on a pipe, and its errors would quote a file that the user may not see.
	for _, path := range s.values("config") {
		if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || !r.Account.may("-r", path)) {
			return nil, fmt.Errorf("the service reads the config file %s at each start, so it must be a plain file that %s can read", path, r.Account.Name)
		}
	}
	// The caller's own words give the clearest errors.
	typed, err := config.Load(r.Flags, r.Environ)
	if err != nil {
		return nil, err
	}
	s.warnings = typed.Warnings
	// As a flag or a variable, dry-run is meant for the install.
	s.dryRun = typed.DryRun && len(s.values("dry-run")) > 0
	s.drop("dry-run")
	s.carryLibvirt(env, r)
	for _, name := range proxyVariables {
		s.setVariable(name, env[name], strings.Contains(env[name], "@"))
	}
	if s.effective, err = s.load(); err != nil {
		return nil, err
	}
	s.pinKubeconfigs(env["KUBECONFIG"], r)
	return s, s.checkFitForService()
}

// callersOwn matches what is another file for the service, or none, such as /dev/stdin or a shell's <(...).
var callersOwn = regexp.MustCompile(`^/(dev/(std(in|out|err)$|tty$|fd/)|proc/)`)

// checkFitForService finds what `nodevouch run` can do, but a service cannot.
func (s *settings) checkFitForService() error {
	c := s.effective
	if c.Once {
		return errors.New("a service does not end, so it cannot have the setting once; for one pass, use 'nodevouch run --once'")
	}
	paths := []string{c.Kubeconfig, c.MachinesKubeconfig, c.AuditLog, c.ReportDir}
	for _, name := range []string{"config", "kubeconfig", "leases", "reservations"} {
		paths = append(paths, s.values(name)...)
	}
	if at := slices.IndexFunc(paths, callersOwn.MatchString); at >= 0 {
		return fmt.Errorf("%s belongs to this command, and the service could not open it; give a plain file", paths[at])
	}
	if c.DryRun {
		s.warn("the config file sets dry-run, so the service will approve and write nothing")
	}
	// This is no error, since the kernel's limit can be lowered.
	_, text, _ := net.SplitHostPort(c.Listen)
	if port, _ := strconv.Atoi(text); port > 0 && port < 1024 {
		s.warn("the service has no right to listen on port %d, and may not start; choose one from 1024 up", port)
	}
	return nil
}

func (s *settings) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

func (s *settings) setVariable(name, value string, secret bool) {
	switch {
	case value == "":
	case secret:
		s.secrets = append(s.secrets, name+"="+value)
	default:
		s.variables = append(s.variables, name+"="+value)
	}
}

func (s *settings) flags() []string {
	var flags []string
	for _, g := range s.given {
		flags = append(flags, g.Flag())
	}
	return flags
}

func (s *settings) values(name string) []string {
	var texts []string
	for _, g := range s.given {
		if g.Name == name {
			texts = append(texts, g.Text)
		}
	}
	return texts
}

func (s *settings) drop(name string) {
	s.given = slices.DeleteFunc(s.given, func(g config.Given) bool { return g.Name == name })
}

func (s *settings) load() (config.Config, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags, true)
	if err := flags.Parse(s.flags()); err != nil {
		return config.Config{}, err
	}
	return config.Load(flags, slices.Concat(s.variables, s.secrets))
}

// carryLibvirt keeps LIBVIRT_DEFAULT_URI a variable, so that the config file
// still beats it.
func (s *settings) carryLibvirt(env map[string]string, r Request) {
	const setting, fallback = "libvirt", "LIBVIRT_DEFAULT_URI"
	secret := false
	carry := func(uri string) string {
		u, err := url.Parse(uri)
		if err != nil {
			// A config file's libvirt leaves the variable unchecked.
			secret = secret || strings.Contains(uri, "@")
			return uri
		}
		_, hasPassword := u.User.Password()
		secret = secret || hasPassword
		if strings.Contains(u.Scheme, "ssh") && !hasPassword && !u.Query().Has("keyfile") {
			s.warn("the service has no ssh-agent, so %s needs a key without a passphrase in %s, or ?keyfile=FILE", uri, filepath.Join(r.Account.Home, ".ssh"))
		}
		if runtime := fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", r.Account.UID); u.Host == "" && u.Path == "/session" && !slices.Contains(s.variables, runtime) {
			s.variables = append(s.variables, runtime)
		}
		return absoluteURI(uri, u, r.Dir)
	}
	for i, g := range s.given {
		if g.Name == setting {
			s.given[i].Text = carry(g.Text)
		}
	}
	switch uris := s.values(setting); {
	case len(uris) == 0:
		uri := carry(env[fallback])
		s.setVariable(fallback, uri, secret)
	case secret:
		// Any user can read a command line. In the variable, spaces part the URIs.
		for i := range uris {
			uris[i] = strings.ReplaceAll(uris[i], " ", "%20")
		}
		s.setVariable(config.Given{Name: setting}.Variable(), strings.Join(uris, " "), true)
		s.drop(setting)
	}
}

// absoluteURI resolves the paths in a URI that are on this machine.
func absoluteURI(uri string, u *url.URL, dir string) string {
	options, query := []string{"keyfile", "known_hosts", "pkipath"}, u.Query()
	if u.Host == "" {
		options = []string{"socket"}
	}
	for _, option := range options {
		if path := query.Get(option); path != "" && !filepath.IsAbs(path) {
			query.Set(option, config.Absolute(path, dir))
			base, _, _ := strings.Cut(uri, "?")
			uri = base + "?" + strings.ReplaceAll(query.Encode(), "%2F", "/")
		}
	}
	return uri
}

// pinKubeconfigs leaves the service no cluster to choose: it must not follow
// the user to another one.
func (s *settings) pinKubeconfigs(variable string, r Request) {
	paths := []string{s.effective.Kubeconfig}
	if paths[0] == "" {
		paths = nil
		for _, path := range filepath.SplitList(variable) {
			if path != "" {
				paths = append(paths, config.Absolute(path, r.Dir))
			}
		}
		if len(paths) == 0 {
			paths = []string{filepath.Join(r.Account.Home, ".kube", "config")}
			if r.Account.Sudo {
				s.warn(`sudo drops KUBECONFIG, so the kubeconfig is %s; for another, add --kubeconfig "$KUBECONFIG"`, paths[0])
			}
		}
		if len(paths) == 1 {
			s.given = append(s.given, config.Given{Name: "kubeconfig", Text: paths[0]})
		} else {
			s.setVariable("KUBECONFIG", strings.Join(paths, ":"), false)
		}
	}
	s.pinContext("context", s.effective.Context, paths, r.Account)
	if path := s.effective.MachinesKubeconfig; cmp.Or(path, s.effective.MachinesContext) != "" {
		if path != "" {
			paths = []string{path}
		}
		s.pinContext("machines-context", s.effective.MachinesContext, paths, r.Account)
	}
}

// writable lists the directories of the audit log and the report.
func (s *settings) writable() []string {
	var dirs []string
	if s.effective.AuditLog != "" {
		dirs = append(dirs, filepath.Dir(s.effective.AuditLog))
	}
	if s.effective.ReportDir != "" {
		dirs = append(dirs, filepath.Clean(s.effective.ReportDir))
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}
