package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/digitalocean/go-libvirt"
)

// endpoint is a parsed libvirt URI. go-libvirt can dial a URI itself, but it
// tries only the read-write socket of the monolithic daemon, and it hides the
// connection, which has to be closed to end a call that hangs.
type endpoint struct {
	// display is the URI without its secrets.
	display string
	host    string
	session bool
	overSSH bool
	// remote is the URI that the daemon is asked to open.
	remote libvirt.ConnectURI
	// sockets is set for a daemon on this machine.
	sockets []string
	dial    func(context.Context) (net.Conn, error)
}

func (e endpoint) isLocal() bool { return e.sockets != nil }

func parseEndpoint(uri string) (endpoint, error) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme == "" || u.Path == "" || hasSecretInPath(u) {
		// The parser's error would repeat the URI, and with it any password.
		return endpoint{}, errors.New("want a libvirt URI such as qemu:///system or qemu+tcp://HOST/system")
	}
	e := endpoint{
		display: withoutSecrets(u),
		host:    u.Hostname(),
		session: u.Path == "/session",
		remote:  libvirt.RemoteURI(u),
	}
	driver, transport, _ := strings.Cut(u.Scheme, "+")
	if transport == "" {
		transport = "unix"
		if u.Host != "" {
			transport = "tls"
		}
	}
	if (transport == "unix") != (e.host == "") {
		return endpoint{}, fmt.Errorf("%s: the transport unix takes no host, and the others need one", e.display)
	}
	address := func(port string) string { return net.JoinHostPort(e.host, cmp.Or(u.Port(), port)) }
	switch transport {
	case "unix":
		e.sockets = socketsOf(driver, u)
		e.dial = func(ctx context.Context) (net.Conn, error) { return dialSockets(ctx, e.sockets) }
	case "tcp":
		e.dial = func(ctx context.Context) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "tcp", address("16509"))
		}
	case "tls":
		e.dial = func(ctx context.Context) (net.Conn, error) { return dialTLS(ctx, address("16514"), u.Query()) }
	case "ssh", "libssh", "libssh2":
		command, err := newSSHCommand(driver, u)
		if err != nil {
			return endpoint{}, fmt.Errorf("%s: %w", e.display, err)
		}
		e.overSSH, e.dial = true, command.start
	default:
		return endpoint{}, fmt.Errorf("%s: the transport %s is not supported; use unix, tcp, tls or ssh",
			e.display, transport)
	}
	return e, nil
}

// isOn reads a switch in a URI, such as no_verify=1.
func isOn(query url.Values, option string) bool {
	n, _ := strconv.Atoi(query.Get(option))
	return n != 0
}
