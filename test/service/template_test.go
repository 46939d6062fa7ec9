package service

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// The guest has no libnss-systemd, so a user whom systemd makes up has no passwd entry.
// The first release's template has the tightest sandbox of any unit.
func TestTheTemplatesRunSSH(t *testing.T) {
	s := newScene(t, "template", "root")
	sshd := shared.SSH(s)
	gate := lab.Expose(s, "127.0.0.1", fmt.Sprint(sshd.Port))
	s.writeKubeconfig("/etc/nodevouch/kubeconfig")
	s.write("/etc/nodevouch/key", read(t, sshd.Key))
	s.write("/etc/nodevouch/.ssh/known_hosts", "box "+sshd.HostKey)
	// The way to the hypervisor leads through a jump host, which takes a key. The hypervisor takes a password.
	s.write("/etc/nodevouch/.ssh/config", fmt.Sprintf("HostKeyAlias box\nUser lab\nPort %d\n"+
		"Host gate\n HostName %s\n IdentityFile /etc/nodevouch/key\nHost hv\n HostName 127.0.0.1\n ProxyJump gate\n",
		sshd.Port, gate))
	s.write("/etc/nodevouch/template.yaml", "kubeconfig: /etc/nodevouch/kubeconfig\nnetwork: template\n"+
		"libvirt: qemu+ssh://lab:"+lab.SSHPassword+"@hv/system")
	const template = "/usr/lib/systemd/system/nodevouch@.service"
	start := func(path string) {
		s.write(template, read(t, path))
		s.run("systemctl daemon-reload; systemctl restart " + s.unit)
	}
	t.Cleanup(func() {
		s.run("systemctl stop " + s.unit + "; sed -i /^nodevouch:/d /etc/passwd /etc/group; rm -r /etc/nodevouch " + template)
	})

	start("../../configs/nodevouch@.service")
	s.await("the cause", func() bool { return strings.Contains(s.run("journalctl -u "+s.unit), "no passwd entry") })

	// This is the user whom the packages make.
	s.run("systemctl stop " + s.unit + "; echo nodevouch:x:999: >>/etc/group; " +
		"echo nodevouch:x:999:999::/etc/nodevouch:/usr/sbin/nologin >>/etc/passwd")
	for _, path := range []string{
		"../../configs/nodevouch@.service", "../../internal/service/testdata/release-1-template.service",
	} {
		start(path)
		s.approves()
		lab.Equal(s, s.run("stat -c %u /proc/"+s.property("MainPID")), "999")
	}
}
