package service

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/libvirt"
	"github.com/nodevouch/nodevouch/internal/config"
)

// proxyVariables are those that client-go obeys.
var proxyVariables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"}

// carrySettings gives the service the caller's settings.
func (p *Plan) carrySettings(r Request) error {
	// Root would hang on a pipe, and its errors would quote a file that the user may not see.
	if path := p.given.File(); exists(path) && !r.Account.canReadPlainFile(path) {
		return fmt.Errorf("the service reads the config file %s at each start, "+
			"so it must be a plain file that %s can read", path, r.Account.Name)
	}
	// The caller's own words give the clearest errors.
	typed, err := r.Load()
	if err != nil {
		return err
	}
	p.Warnings = typed.Warnings
	// As a flag or a variable, dry-run is meant for the install.
	p.DryRun = typed.DryRun && p.given.Flags["dry-run"] != nil
	delete(p.given.Flags, "dry-run")
	p.setVariable("HOME", r.Account.Home, false)
	p.carryLibvirt(r)
	for _, name := range proxyVariables {
		p.setVariable(name, r.Env[name], strings.Contains(r.Env[name], "@"))
	}
	for name, text := range p.given.Env {
		if !isText(text) {
			return fmt.Errorf("%s has a control character or is not UTF-8", name)
		}
	}
	effective, err := p.given.Load()
	if err != nil {
		return err
	}
	switch {
	case effective.HasManyClusters():
		p.checkClusters(effective)
	case effective.Cluster != "":
		return errors.New("cluster picks one of those that --clusters finds, so give that too")
	default:
		p.pinKubeconfigs(effective, r)
	}
	if effective.AuditLog != "" {
		p.allowWriting(filepath.Dir(effective.AuditLog))
	}
	if effective.ReportDir != "" {
		p.allowWriting(filepath.Clean(effective.ReportDir))
	}
	named := slices.Concat(effective.Texts(), p.unit.Environment, p.given.Args())
	p.unit.NeedsTmp = slices.ContainsFunc(named, isInTmp)
	return p.checkFitForService(effective)
}

// isInTmp reports whether a path, or a setting that holds one, leads into /tmp or /var/tmp.
func isInTmp(text string) bool {
	dir := strings.TrimPrefix(text, "--kubeconfig=")
	for !exists(dir) && filepath.IsAbs(dir) {
		dir = filepath.Dir(dir)
	}
	resolved, _ := filepath.EvalSymlinks(dir)
	return strings.Contains(text+"/ "+resolved+"/", "/tmp/")
}

func (p *Plan) allowWriting(dir string) {
	if slices.Contains(p.unit.Writable, dir) {
		return
	}
	p.unit.Writable = append(p.unit.Writable, dir)
	if !exists(dir) {
		p.note("make the directory %q for %s", dir, p.unit.Account.Name)
	}
}

// callersOwn matches the paths that mean something only to the calling process, such as /dev/stdin or <(...).
var callersOwn = regexp.MustCompile(`^/(dev/(std(in|out|err)$|tty$|fd/)|proc/)`)

// checkFitForService finds what `nodevouch run` can do, but a service cannot.
func (p *Plan) checkFitForService(c config.Config) error {
	if c.Once {
		return errors.New("a service does not end, so it cannot have the setting once; " +
			"for one pass, use 'nodevouch run --once'")
	}
	paths := []string{c.Kubeconfig, c.MachinesKubeconfig, c.AuditLog, c.ReportDir}
	for _, name := range []string{"config", "kubeconfig", "leases", "reservations"} {
		paths = append(paths, p.given.Flags[name]...)
	}
	if at := slices.IndexFunc(paths, callersOwn.MatchString); at >= 0 {
		return fmt.Errorf("%s belongs to this command, and the service could not open it; give a plain file", paths[at])
	}
	if c.DryRun {
		p.warn("the config file sets dry-run, so the service will approve and write nothing")
	}
	// This is no error, since the kernel's limit can be lowered.
	_, text, _ := net.SplitHostPort(c.Listen)
	if port, _ := strconv.Atoi(text); port > 0 && port < 1024 {
		p.warn("the service has no right to listen on port %d, and may not start; choose one from 1024 up", port)
	}
	return nil
}

var secretEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")

// setVariable keeps a password out of the unit, which every user can read.
func (p *Plan) setVariable(name, value string, secret bool) {
	if value == p.given.Env[name] {
		return
	}
	p.given.Env[name] = value
	if secret {
		p.secrets += name + `="` + secretEscaper.Replace(value) + "\"\n"
		p.note("write %s, which holds a password, to %s for root alone", name, p.name.secretsPath())
	} else {
		p.unit.Environment = append(p.unit.Environment, name+"="+value)
	}
}

// carryLibvirt keeps LIBVIRT_DEFAULT_URI a variable, so that the config file
// still beats it.
func (p *Plan) carryLibvirt(r Request) {
	const setting, fallback = "libvirt", "LIBVIRT_DEFAULT_URI"
	secret := false
	carry := func(uri string) string {
		secret = secret || libvirt.MayHoldSecret(uri)
		u, err := url.Parse(uri)
		if err != nil {
			// Nothing has checked the variable if the config file names a libvirt.
			return uri
		}
		if strings.Contains(u.Scheme, "ssh") {
			p.checkSSH(u, r.Account)
		}
		if u.Host == "" && u.Path == "/session" {
			p.setVariable("XDG_RUNTIME_DIR", fmt.Sprint("/run/user/", r.Account.UID), false)
		}
		return absoluteURI(uri, u, r)
	}
	uris := p.given.Flags[setting]
	for i := range uris {
		uris[i] = carry(uris[i])
	}
	switch {
	case len(uris) == 0:
		uri := carry(r.Env[fallback])
		p.setVariable(fallback, uri, secret)
	case secret:
		// Any user can read a command line. In the variable, spaces separate the URIs.
		for i := range uris {
			uris[i] = strings.ReplaceAll(uris[i], " ", "%20")
		}
		p.setVariable(config.Variable(setting), strings.Join(uris, " "), true)
		delete(p.given.Flags, setting)
	}
}

// checkSSH warns of what works in the caller's shell, and may not for the service.
func (p *Plan) checkSSH(u *url.URL, account Account) {
	_, hasPassword := u.User.Password()
	if !hasPassword && !u.Query().Has("keyfile") {
		p.warn("the service has no ssh-agent, so the login to %s needs a key without a passphrase in %s, "+
			"or ?keyfile=FILE", u.Hostname(), filepath.Join(account.Home, ".ssh"))
	}
}

// absoluteURI resolves the paths in a URI that are on this machine.
func absoluteURI(uri string, u *url.URL, r Request) string {
	options, query := []string{"keyfile", "known_hosts", "pkipath"}, u.Query()
	if u.Host == "" {
		options = []string{"socket"}
	}
	for _, option := range options {
		if path := query.Get(option); path != "" && !filepath.IsAbs(path) {
			query.Set(option, r.Absolute(path, r.Dir))
			base, _, _ := strings.Cut(uri, "?")
			uri = base + "?" + strings.ReplaceAll(query.Encode(), "%2F", "/")
		}
	}
	return uri
}

// pinKubeconfigs leaves the service no cluster to choose: it must not follow
// the user to another one.
func (p *Plan) pinKubeconfigs(c config.Config, r Request) {
	paths := []string{c.Kubeconfig}
	if paths[0] == "" {
		paths = nil
		for _, path := range filepath.SplitList(r.Env["KUBECONFIG"]) {
			if path != "" {
				paths = append(paths, r.Absolute(path, r.Dir))
			}
		}
		if len(paths) == 0 {
			paths = []string{filepath.Join(r.Account.Home, ".kube", "config")}
			if r.Account.Sudo {
				p.warn(`sudo drops KUBECONFIG, so the kubeconfig is %s; for another, add --kubeconfig "$KUBECONFIG"`,
					paths[0])
			}
		}
		if len(paths) == 1 {
			p.given.Flags["kubeconfig"] = paths
		} else {
			p.setVariable("KUBECONFIG", strings.Join(paths, ":"), false)
		}
	}
	p.pinContext("context", c.Context, paths)
	if path := c.MachinesKubeconfig; cmp.Or(path, c.MachinesContext) != "" {
		if path != "" {
			paths = []string{path}
		}
		p.pinContext("machines-context", c.MachinesContext, paths)
	}
}
