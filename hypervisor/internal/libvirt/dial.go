package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/digitalocean/go-libvirt"
)

// endpoint is a parsed libvirt URI. go-libvirt can dial a URI itself, but it
// tries only the read-write socket of the monolithic daemon, and it hides the
// connection, which has to be closed to end a call that hangs.
type endpoint struct {
	display string
	remote  libvirt.ConnectURI
	// sockets is set for a daemon on this machine.
	sockets []string
	dial    func(context.Context) (net.Conn, error)
}

func parseEndpoint(uri string) (endpoint, error) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme == "" || u.Path == "" {
		// The parser's error would repeat the URI, and with it any password.
		return endpoint{}, errors.New("want a libvirt URI such as qemu:///system or qemu+tcp://HOST/system")
	}
	e := endpoint{display: u.Redacted(), remote: libvirt.RemoteURI(u)}
	driver, transport, _ := strings.Cut(u.Scheme, "+")
	if transport == "" {
		transport = "unix"
		if u.Host != "" {
			transport = "tls"
		}
	}
	if (transport == "unix") != (u.Hostname() == "") {
		return endpoint{}, fmt.Errorf("%s: the transport unix takes no host, and the others need one", e.display)
	}
	address := func(port string) string { return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)) }
	switch transport {
	case "unix":
		sockets := socketsOf(driver, u)
		e.sockets, e.dial = sockets, func(ctx context.Context) (net.Conn, error) { return dialSockets(ctx, sockets) }
	case "tcp":
		e.dial = func(ctx context.Context) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "tcp", address("16509"))
		}
	case "tls":
		e.dial = func(ctx context.Context) (net.Conn, error) { return dialTLS(ctx, address("16514"), u.Query()) }
	case "ssh", "libssh", "libssh2":
		if u.Path == "/session" && !u.Query().Has("socket") {
			return endpoint{}, fmt.Errorf("%s: give the remote session's socket with ?socket=PATH", e.display)
		}
		e.dial = func(ctx context.Context) (net.Conn, error) {
			return dialSSH(ctx, address("22"), u, socketsOf(driver, u))
		}
	default:
		return endpoint{}, fmt.Errorf("%s: the transport %s is not supported; use unix, tcp, tls or ssh", e.display, transport)
	}
	return e, nil
}

// isOn reads a switch in a URI, such as no_verify=1.
func isOn(query url.Values, option string) bool {
	n, _ := strconv.Atoi(query.Get(option))
	return n != 0
}

// socketsOf lists the sockets to try, the read-only ones first.
func socketsOf(driver string, u *url.URL) []string {
	if socket := u.Query().Get("socket"); socket != "" {
		if strings.HasSuffix(socket, "-ro") {
			return []string{socket}
		}
		return []string{socket + "-ro", socket}
	}
	dir := "/run/libvirt"
	if u.Path == "/session" {
		dir = filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), filepath.Join(os.Getenv("HOME"), ".cache")), "libvirt")
	}
	monolithic, modular := filepath.Join(dir, "libvirt-sock"), filepath.Join(dir, "virt"+driver+"d-sock")
	return []string{monolithic + "-ro", modular + "-ro", monolithic, modular}
}

func dialSockets(ctx context.Context, sockets []string) (net.Conn, error) {
	var absent, refusals []string
	for _, socket := range sockets {
		conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, fs.ErrNotExist):
			absent = append(absent, socket)
		case errors.Is(err, fs.ErrPermission):
			refusals = append(refusals, socket+": permission denied ("+missingPermission(socket)+")")
		default:
			refusals = append(refusals, err.Error())
		}
	}
	if len(absent) > 0 {
		refusals = append(refusals, "no socket at "+strings.Join(absent, ", "))
	}
	return nil, errors.New(strings.Join(refusals, "; "))
}

// missingPermission says what would let this user connect to a socket.
func missingPermission(socket string) string {
	info, err := os.Stat(socket)
	if err != nil {
		return "this user may not enter its directory"
	}
	const groupMayWrite = 0o020
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || info.Mode()&groupMayWrite == 0 {
		return fmt.Sprintf("it needs write permission, and its mode is %04o", info.Mode().Perm())
	}
	group := strconv.Itoa(int(stat.Gid))
	if found, err := user.LookupGroupId(group); err == nil {
		group = found.Name
	}
	return "it needs write permission, which members of the group " + group + " have"
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
