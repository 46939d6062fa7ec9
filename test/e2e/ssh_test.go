package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// overSSH runs `hosts` as a user whose ~/.ssh has these files, and returns all that it prints.
// No process of that user may be left afterwards.
func (s *scene) overSSH(wantStatus int, uri string, files map[string]string) string {
	s.Helper()
	home := s.TempDir()
	for name, content := range files {
		lab.WriteFile(s, filepath.Join(home, ".ssh", name), content)
	}
	cmd := lab.WithHome(s, shared.Command("hosts", "--network", s.net.Name, "--libvirt", uri), home)
	// A dialog would never be answered.
	dialog := lab.WriteFile(s, home+"/dialog", "#!/bin/sh\necho a dialog opened >&2\n")
	lab.Must(s, os.Chmod(dialog, 0o755))
	cmd.Env = append(cmd.Env, "SSH_ASKPASS="+dialog, "SSH_ASKPASS_REQUIRE=force", "DISPLAY=:0")
	stdout, stderr := s.finish(wantStatus, cmd)
	if strings.Contains(stderr, "a dialog opened") || strings.Contains(stdout+stderr, lab.SSHPassword) {
		s.Errorf("%s: a dialog or the password in:\n%s%s", uri, stdout, stderr)
	}
	lab.Eventually(s, "ssh to end", func() bool {
		environments, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, path := range environments {
			if text, _ := os.ReadFile(path); strings.Contains(string(text), "HOME="+home+"\x00") {
				return false
			}
		}
		return true
	})
	return stdout + stderr
}

func sshHost(alias string, sshd lab.SSH, more ...string) string {
	return fmt.Sprintf("Host %s\n HostName 127.0.0.1\n User lab\n Port %d\n IdentityFile %s\n %s\n",
		alias, sshd.Port, sshd.Key, strings.Join(more, "\n "))
}

func TestSSHFollowsTheUsersConfig(t *testing.T) {
	s := parallelScene(t)
	domain, sshd, gate := s.vm("a"), shared.SSH(s, "DisableForwarding=yes"), shared.SSH(s)
	const uri = "qemu+ssh://hv/system"
	known, gateKnown := "UserKnownHostsFile "+sshd.KnownHosts, "UserKnownHostsFile "+gate.KnownHosts
	for name, files := range map[string]map[string]string{
		"UserKnownHostsFile": {
			"config":          sshHost("hv", sshd, "UserKnownHostsFile ~/.ssh/lab_known_hosts"),
			"lab_known_hosts": fmt.Sprintf("[127.0.0.1]:%d %s", sshd.Port, sshd.HostKey),
		},
		"HostKeyAlias":          {"config": sshHost("hv", sshd, "HostKeyAlias box"), "known_hosts": "box " + sshd.HostKey},
		"StrictHostKeyChecking": {"config": sshHost("hv", sshd, "StrictHostKeyChecking no")},
		"no port":               {"config": sshHost("hv", sshd), "known_hosts": "127.0.0.1 " + sshd.HostKey},
		"ProxyJump":             {"config": sshHost("hv", sshd, known, "ProxyJump gate") + sshHost("gate", gate, gateKnown)},
		"a master and a terminal": {"config": sshHost("hv", sshd, known,
			"ControlMaster auto", "ControlPath ~/.ssh/master", "ControlPersist yes", "RequestTTY force")},
	} {
		t.Run(name, func(t *testing.T) { lab.Contains(t, s.in(t).overSSH(0, uri, files), domain.Name) })
	}

	config := map[string]string{"config": sshHost("hv", sshd, known)}
	lab.Contains(s, s.overSSH(1, "qemu+ssh://other@hv/system", config), "other@127.0.0.1: Permission denied")
	// The jump host's ssh gets none of nodevouch's options, and would ask about the key.
	config["config"] = sshHost("hv", sshd, known, "ProxyJump gate") + sshHost("gate", gate)
	lab.Contains(s, s.overSSH(1, uri, config), "Host key verification failed")
	// The jump host would accept the hypervisor's password, and must not be sent it.
	gate.Key = "/no/such"
	config["config"] = sshHost("hv", sshd, known, "ProxyJump gate") + sshHost("gate", gate, gateKnown)
	lab.Contains(s, s.overSSH(1, "qemu+ssh://lab:"+lab.SSHPassword+"@hv/system", config), "Permission denied")
}

func TestSSHFollowsTheURI(t *testing.T) {
	s := parallelScene(t)
	domain, sshd := s.vm("a"), shared.SSH(s)
	// The stranger has other keys, and no program that could reach libvirt.
	stranger := shared.SSH(s, "SetEnv=PATH=/no/such")
	line := fmt.Sprintf("[127.0.0.1]:%d ", sshd.Port)
	oddPath := lab.WriteFile(s, t.TempDir()+"/my 100% hosts", line+sshd.HostKey)
	changedKey := lab.WriteFile(s, t.TempDir()+"/known_hosts", line+stranger.HostKey)
	key, known := "keyfile="+sshd.Key, "&known_hosts="+sshd.KnownHosts
	withPassword := func(password string) string { return strings.Replace(sshd.URL, "lab@", "lab:"+password+"@", 1) }

	for _, uri := range []string{
		sshd.URL + key + "&known_hosts=" + url.QueryEscape(oddPath),
		sshd.URL + key + "&no_verify=1",
		sshd.URL + key + "&known_hosts_verify=ignore&known_hosts=" + changedKey,
		sshd.URL + key + known + "&socket=/run/libvirt/libvirt-sock",
		sshd.URL + key + known + "&proxy=netcat",
		withPassword(lab.SSHPassword) + known,
	} {
		lab.Contains(s, s.overSSH(0, uri, nil), domain.Name)
	}
	for uri, want := range map[string]string{
		sshd.URL + key:                                       "Host key verification failed",
		withPassword(lab.SSHPassword):                        "Host key verification failed",
		sshd.URL + key + "&known_hosts=" + changedKey:        "Offending ED25519 key in " + changedKey,
		sshd.URL + "keyfile=" + stranger.Key + known:         "lab@127.0.0.1: Permission denied",
		withPassword("wrong") + known:                        "lab@127.0.0.1: Permission denied",
		sshd.URL + "keyfile=/no/such" + known:                "Identity file /no/such not accessible",
		sshd.URL + key + known + "&socket=/no/such":          "can open none of /no/such-ro /no/such",
		stranger.URL + "no_verify=1&keyfile=" + stranger.Key: "not found",
		"qemu+ssh://127.0.0.1:1/system":                      "port 1: Connection refused",
	} {
		lab.Contains(s, s.overSSH(1, uri, nil), want)
	}
}

func TestASessionOverSSH(t *testing.T) {
	s := parallelScene(t)
	session, _ := shared.Session(s)
	sshd := shared.SSH(s, "SetEnv=XDG_RUNTIME_DIR="+session.Dir+"/home")
	domain := s.net.Define(s, lab.Domain{Name: s.name("a"), OnBridge: true, On: session})
	uri := strings.Replace(sshd.URL, "/system", "/session", 1) + "no_verify=1&keyfile=" + sshd.Key
	lab.Contains(s, s.hosts("--network", s.net.Bridge, "--libvirt", uri), domain.Name)
}
