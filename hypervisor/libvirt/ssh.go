package libvirt

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"unicode"
)

// remoteScript joins ssh's input and output to the daemon on the hypervisor. Like virsh, it prefers
// virt-ssh-helper to nc. Its arguments are the URI for the helper, which is empty if only nc will do,
// and the sockets to try. It has no quote, backslash or newline that a login shell could misread.
const remoteScript = `uri=$1; shift; socket=; ` +
	`for s in "$@"; do if test -w "$s"; then socket=$s; break; fi; done; ` +
	`case $socket in *-sock) mode= ;; *) mode=-r ;; esac; ` +
	`if test -n "$uri" && command -v virt-ssh-helper >/dev/null; then exec virt-ssh-helper $mode "$uri"; fi; ` +
	`if test $# = 0; then echo "virt-ssh-helper is not installed, so give ?socket=PATH" >&2; exit 1; fi; ` +
	`if test -z "$socket"; then echo "this user can open none of $*" >&2; exit 1; fi; ` +
	// Without -q0, Debian's nc would stay when its input ends. Others do not have that option.
	`if nc -q </dev/null 2>&1 | grep "requires an argument" >/dev/null; then exec nc -q0 -U "$socket"; fi; ` +
	`exec nc -U "$socket"`

// ssh can put the host and the user into a ProxyCommand, which a shell runs.
var (
	plainHost = regexp.MustCompile(`^[\w:][\w.:%-]*$`)
	plainUser = regexp.MustCompile(`^\w[\w.@+-]*$`)
)

// sshCommand is how to run the user's own ssh for a URI.
type sshCommand struct {
	args []string
	// password is the one in the URI, if any.
	password string
}

// newSSHCommand refuses a URI of which a part could be read as an option of ssh or as shell code.
func newSSHCommand(driver string, u *url.URL) (sshCommand, error) {
	if !plainHost.MatchString(u.Hostname()) {
		return sshCommand{}, errors.New("the host must be a name, an address or an alias from ssh_config")
	}
	args := []string{
		"-T", "-e", "none",
		// This is below the time that a read may take, so that ssh gets to say what it waited for.
		"-o", "ConnectTimeout=8",
		// A master could outlive nodevouch. One that is already there is still used.
		"-o", "ControlMaster=no",
		"-o", "ClearAllForwardings=yes",
		"-o", "LogLevel=ERROR",
	}
	password, _ := u.User.Password()
	if password == "" {
		args = append(args, "-o", "BatchMode=yes")
	} else {
		args = append(args, "-o", "BatchMode=no", "-o", "NumberOfPasswordPrompts=1")
	}
	if u.Port() != "" {
		args = append(args, "-p", u.Port())
	}
	if user := u.User.Username(); user != "" {
		if !plainUser.MatchString(user) {
			return sshCommand{}, errors.New("the user may have only letters, digits and ._@+-; give another in ssh_config")
		}
		args = append(args, "-l", user)
	}
	if key := u.Query().Get("keyfile"); key != "" {
		args = append(args, "-i", key)
	}
	hostKeys, err := hostKeyOptions(u.Query())
	if err != nil {
		return sshCommand{}, err
	}
	remote, err := remoteCommand(driver, u)
	if err != nil {
		return sshCommand{}, err
	}
	args = append(args, hostKeys...)
	return sshCommand{args: append(args, "--", u.Hostname(), remote), password: password}, nil
}

// hostKeyOptions is empty unless the URI overrules the user's own ssh_config.
func hostKeyOptions(query url.Values) ([]string, error) {
	only := func(file string) []string {
		return []string{"-o", `UserKnownHostsFile="` + file + `"`, "-o", "GlobalKnownHostsFile=" + os.DevNull}
	}
	if isOn(query, "no_verify") || query.Get("known_hosts_verify") == "ignore" {
		return append(only(os.DevNull), "-o", "StrictHostKeyChecking=no"), nil
	}
	file := query.Get("known_hosts")
	if file == "" {
		return nil, nil
	}
	if !canQuote(file, `"\$`) {
		return nil, errors.New(`the path in known_hosts may have no control character, and none of " \ $`)
	}
	return only(strings.ReplaceAll(file, "%", "%%")), nil
}

// remoteCommand returns the line that the login shell on the hypervisor runs.
func remoteCommand(driver string, u *url.URL) (string, error) {
	helperURI, sockets := driver+"://"+u.Path, socketsOf(driver, u)
	switch {
	case u.Query().Get("socket") != "":
		// Some versions of virt-ssh-helper ignore that option, and would reach another daemon.
		helperURI = ""
	case u.Path == "/session":
		// Only the hypervisor knows where a session's sockets are.
		sockets = nil
	case u.Query().Get("proxy") == "netcat":
		helperURI = ""
	}
	words := []string{remoteScript, "sh", helperURI}
	for _, socket := range sockets {
		if !path.IsAbs(socket) {
			// nc must not take it for an option.
			socket = "./" + socket
		}
		words = append(words, socket)
	}
	command := "sh -c"
	for _, word := range words {
		// Between single quotes, the rest means the same to sh, csh and fish.
		if !canQuote(word, `'\!`) {
			return "", fmt.Errorf(`the path %q may have no control character, and none of ! ' \`, word)
		}
		command += " '" + word + "'"
	}
	return command, nil
}

func canQuote(word, special string) bool {
	return !strings.ContainsAny(word, special) && !strings.ContainsFunc(word, unicode.IsControl)
}
