package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	hostkeys "github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
)

// tunnel is a forwarded socket that takes its SSH connection with it.
type tunnel struct {
	net.Conn
	carrier net.Conn
}

// Close does not ask the other side, which may hang.
func (t tunnel) Close() error { return t.carrier.Close() }

// dialSSH reads ssh_config anew for each connection.
func dialSSH(ctx context.Context, u *url.URL, sockets []string) (net.Conn, error) {
	l := loginFor(u, sshFile("config"), "/etc/ssh/ssh_config")
	conn, err := l.dial(ctx, u, sockets)
	if err != nil && len(l.unheeded) > 0 {
		err = fmt.Errorf("%w (%s)", err, strings.Join(l.unheeded, "; "))
	}
	return conn, err
}

// dial forwards the first of the remote sockets that opens. go-libvirt's
// dialer tries only one, ignores ctx, and leaks the SSH connection.
func (l login) dial(ctx context.Context, u *url.URL, sockets []string) (net.Conn, error) {
	config := &ssh.ClientConfig{User: l.user}
	if err := checkHostKeys(config, l.address, u.Query()); err != nil {
		return nil, as(untrusted, err)
	}
	signers, err := keyFiles(u.Query().Get("keyfile"), l.keys)
	if err != nil {
		return nil, as(badCredentials, err)
	}
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" {
		if conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket); err == nil {
			defer func() { _ = conn.Close() }()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			more, _ := agent.NewClient(conn).Signers()
			signers = append(signers, more...)
		}
	}
	config.Auth = []ssh.AuthMethod{ssh.PublicKeys(signers...)}
	if password, ok := u.User.Password(); ok {
		config.Auth = append(config.Auth, ssh.Password(password))
	}

	carrier, err := (&net.Dialer{}).DialContext(ctx, "tcp", l.address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = carrier.Close() })()
	conn, err := forward(carrier, l.address, config, sockets)
	if err != nil {
		_ = carrier.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return tunnel{conn, carrier}, nil
}

func forward(carrier net.Conn, address string, config *ssh.ClientConfig, sockets []string) (net.Conn, error) {
	conn, channels, requests, err := ssh.NewClientConn(carrier, address, config)
	var keyErr *knownhosts.KeyError
	switch {
	case errors.As(err, &keyErr) && len(keyErr.Want) == 0:
		return nil, as(untrusted,
			errors.New("its SSH host key is not known; connect once with ssh, or give ?known_hosts=FILE"))
	case errors.As(err, &keyErr):
		known := keyErr.Want[0]
		return nil, as(untrusted, fmt.Errorf("its SSH host key is not the one in %s:%d", known.Filename, known.Line))
	case err != nil:
		return nil, as(badCredentials, fmt.Errorf("log in as %s (?keyfile=FILE names a key): %w", config.User, err))
	}
	client := ssh.NewClient(conn, channels, requests)
	for _, socket := range sockets {
		if forwarded, err := client.Dial("unix", socket); err == nil {
			return forwarded, nil
		}
	}
	return nil, as(down, fmt.Errorf("%s can open none of %s there; libvirt must run, and sshd must allow forwarding",
		config.User, strings.Join(sockets, ", ")))
}

func localUser() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
}

func sshFile(name string) string { return filepath.Join(os.Getenv("HOME"), ".ssh", name) }

// keyFiles reads the given key, or those of the configured and the usual ones that need no passphrase.
func keyFiles(given string, configured []string) ([]ssh.Signer, error) {
	paths := lo.Union(configured, []string{sshFile("id_ed25519"), sshFile("id_ecdsa"), sshFile("id_rsa")})
	if given != "" {
		paths = []string{given}
	}
	var signers []ssh.Signer
	for _, path := range paths {
		var signer ssh.Signer
		pem, err := os.ReadFile(path)
		if err == nil {
			signer, err = ssh.ParsePrivateKey(pem)
		}
		if err == nil {
			signers = append(signers, signer)
		} else if given != "" {
			return nil, fmt.Errorf("read the SSH key %s: %w", path, err)
		}
	}
	return signers, nil
}

func checkHostKeys(config *ssh.ClientConfig, address string, query url.Values) error {
	if isOn(query, "no_verify") || query.Get("known_hosts_verify") == "ignore" {
		config.HostKeyCallback = ssh.InsecureIgnoreHostKey()
		return nil
	}
	files := []string{query.Get("known_hosts")}
	if files[0] == "" {
		usual := []string{sshFile("known_hosts"), "/etc/ssh/ssh_known_hosts"}
		files = slices.DeleteFunc(usual, func(path string) bool { return !exists(path) })
	}
	known, err := hostkeys.NewDB(files...)
	if err != nil {
		return fmt.Errorf("read the known SSH hosts: %w", err)
	}
	// A server has keys of several types, and the file may have only one.
	config.HostKeyCallback, config.HostKeyAlgorithms = known.HostKeyCallback(), known.HostKeyAlgorithms(address)
	return nil
}
