package hypervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/digitalocean/go-libvirt"
)

// endpoint is a parsed libvirt URI. go-libvirt can dial a URI itself, but it
// tries only the read-write socket of the monolithic daemon, and it hides the
// connection, which has to be closed to end a call that hangs.
type endpoint struct {
	display string
	remote  libvirt.ConnectURI
	// One of these is set.
	sockets []string
	tcp     string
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
	switch {
	case transport == "unix" && u.Host == "":
		e.sockets = localSockets(driver, u)
	case transport == "tcp" && u.Hostname() != "":
		e.tcp = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "16509"))
	case transport == "unix" || transport == "tcp":
		return endpoint{}, fmt.Errorf("%s: tcp needs a host, and unix takes none", e.display)
	default:
		return endpoint{}, fmt.Errorf("%s: the transport %s is not supported; use unix or tcp", e.display, transport)
	}
	return e, nil
}

// localSockets lists the sockets to try, the read-only ones first.
func localSockets(driver string, u *url.URL) []string {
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

func (e endpoint) dial(ctx context.Context) (net.Conn, error) {
	var dialer net.Dialer
	if e.tcp != "" {
		return dialer.DialContext(ctx, "tcp", e.tcp)
	}
	var refusals []string
	for _, socket := range e.sockets {
		conn, err := dialer.DialContext(ctx, "unix", socket)
		if err == nil {
			return conn, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			refusals = append(refusals, err.Error())
		}
	}
	if len(refusals) == 0 {
		return nil, fmt.Errorf("no socket at %s", strings.Join(e.sockets, ", "))
	}
	return nil, errors.New(strings.Join(refusals, ", "))
}
