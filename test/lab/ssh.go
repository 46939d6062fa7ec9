package lab

import (
	"fmt"
	"os"
	"path/filepath"
)

const (
	// SSHPassword is the password of the user lab.
	SSHPassword     = "hunter2"
	sshPasswordHash = "$5$lab$9DWXddpCEJWaTiInDE0hALOjpyqjPJGPgAY5tDBLE0B"
)

// SSH is an sshd that lets the unprivileged user lab in.
type SSH struct {
	*Server
	Port int
	// URL is the start of a libvirt URI for it, up to the query.
	URL string
	// Key is a key that it accepts. HostKey is one of its two host keys, and not the one
	// that clients prefer. KnownHosts is a file that has that key.
	Key, HostKey, KnownHosts string
}

// SSH starts an sshd that lasts until the test ends. The options are lines of sshd_config.
func (l *Lab) SSH(t T, options ...string) SSH {
	t.Helper()
	port := l.newPort()
	home := filepath.Join(dir, fmt.Sprint("sshd", port))
	check(t, os.Mkdir(home, 0o755))
	for name, kind := range map[string]string{"user": "ed25519", "host1": "ecdsa", "host2": "ed25519"} {
		run(t, "ssh-keygen", "-q", "-N", "", "-t", kind, "-f", filepath.Join(home, name))
	}
	// Without root, sshd needs no account of its own. The one that it lets in
	// exists only in its mount namespace.
	WriteFile(t, home+"/passwd", "lab:"+sshPasswordHash+":65534:65534::/:/bin/sh\n")
	run(t, "install", lookPath(t, "sshd"), home)
	run(t, "install", lookPath(t, "nc.openbsd"), home+"/nc")
	run(t, "chown", "-R", "65534", home)
	args := []string{
		"unshare", "--mount", "sh", "-ec", `mount --bind "$0" /etc/passwd; exec "$@"`, home + "/passwd",
		"setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups",
		home + "/sshd", "-D", "-e", "-f", "/dev/null", "-h", home + "/host1", "-h", home + "/host2",
	}
	// Of two values for an option, sshd takes the first.
	for _, option := range append(options, fmt.Sprint("ListenAddress=127.0.0.1:", port), "PidFile=none",
		"AuthorizedKeysFile="+home+"/user.pub", "StrictModes=no", "SetEnv=PATH="+home+":/usr/bin:/bin") {
		args = append(args, "-o", option)
	}
	s := SSH{
		Server:  serve(t, logs("Server listening"), args...),
		Port:    port,
		URL:     fmt.Sprintf("qemu+ssh://lab@127.0.0.1:%d/system?", port),
		Key:     home + "/key",
		HostKey: readFile(t, home+"/host2.pub"),
	}
	run(t, "install", "-m", "600", home+"/user", s.Key)
	s.KnownHosts = WriteFile(t, home+"/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", port, s.HostKey))
	return s
}
