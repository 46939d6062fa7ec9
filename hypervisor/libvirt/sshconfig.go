package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"

	sshconfig "github.com/kevinburke/ssh_config"
	"github.com/samber/lo"
)

// login is where ssh would connect for a URI, and as whom.
type login struct {
	address, user string
	keys          []string
	// unheeded says what in ssh_config was passed over, which may be why a connection fails.
	unheeded []string
}

// loginFor lets the URI win over the files, and each file over the next.
func loginFor(u *url.URL, paths ...string) (l login) {
	var configs []*sshconfig.Config
	for _, path := range paths {
		config, err := readSSHConfig(path)
		if err == nil {
			configs = append(configs, config)
		} else if !errors.Is(err, fs.ErrNotExist) {
			l.unheeded = append(l.unheeded, fmt.Sprintf("%s was not used: %v", path, err))
		}
	}
	alias := u.Hostname()
	all := func(key string) []string {
		return lo.FlatMap(configs, func(config *sshconfig.Config, _ int) []string {
			values, _ := config.GetAll(alias, key)
			return values
		})
	}
	first := func(key string) string { return lo.FirstOrEmpty(all(key)) }

	host := strings.NewReplacer("%%", "%", "%h", alias).Replace(cmp.Or(first("HostName"), "%h"))
	port := cmp.Or(u.Port(), first("Port"), "22")
	l.address = net.JoinHostPort(host, port)
	l.user = cmp.Or(u.User.Username(), first("User"), localUser())
	tokens := strings.NewReplacer(
		"%%", "%", "%d", os.Getenv("HOME"), "%h", host, "%n", alias, "%p", port, "%r", l.user, "%u", localUser())
	for _, key := range all("IdentityFile") {
		if rest, atHome := strings.CutPrefix(key, "~/"); atHome {
			key = "%d/" + rest
		}
		l.keys = append(l.keys, tokens.Replace(key))
	}
	for _, key := range []string{"ProxyJump", "ProxyCommand"} {
		if cmp.Or(first(key), "none") != "none" {
			l.unheeded = append(l.unheeded, key+" in ssh_config is not supported")
		}
	}
	return l
}

// Of the conditions of Match, the library can judge only these. It refuses a file with any other.
var (
	matchLine  = regexp.MustCompile(`(?im)^[ \t]*Match[ \t=].*`)
	plainMatch = regexp.MustCompile(`(?i)^\s*Match[\s=]+(all|host\s+[^\s,]+)\s*$`)
)

func readSSHConfig(path string) (*sshconfig.Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return sshconfig.DecodeBytes(matchLine.ReplaceAllFunc(text, func(line []byte) []byte {
		return lo.Ternary(plainMatch.Match(line), line, []byte("Host !*"))
	}))
}
