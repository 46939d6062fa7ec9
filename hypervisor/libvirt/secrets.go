package libvirt

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/samber/lo"
)

// publicOption matches the options of a URI that hold no secret. Any other, such as password, may.
// So may a value with one of the characters that would start a further option or end a password.
var publicOption = regexp.MustCompile(`^(socket|pkipath|keyfile|known_hosts)=[^;?]*$|` +
	`^(no_verify|known_hosts_verify|proxy|name|mode|no_tty|sshauth|netcat|command)=[^;?@]*$|^$`)

func isPublic(option string) bool { return publicOption.MatchString(option) }

// hasSecretInPath is true of a password with a / that was not escaped, and of options that lack their ?.
func hasSecretInPath(u *url.URL) bool { return strings.ContainsAny(u.Path+u.Opaque, "@=") }

// withoutSecrets returns a URI as it may be shown.
func withoutSecrets(u *url.URL) string {
	public := lo.Filter(strings.Split(u.RawQuery, "&"), func(option string, _ int) bool { return isPublic(option) })
	shown := url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: u.Path, RawQuery: strings.Join(public, "&")}
	return shown.Redacted()
}

// MayHoldSecret reports whether a URI must be kept from other users. It takes any text.
func MayHoldSecret(uri string) bool {
	u, err := url.Parse(uri)
	if err != nil {
		return true
	}
	if _, hasPassword := u.User.Password(); hasPassword {
		return true
	}
	// The fragment has the rest of a password with a # in it.
	if hasSecretInPath(u) || u.Fragment != "" {
		return true
	}
	return !lo.EveryBy(strings.Split(u.RawQuery, "&"), isPublic)
}
