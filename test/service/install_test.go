package service

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// odd has each character that means something in a unit file.
const odd = `/home/alice/my lab 100% %i $HOME ${HOME} "q" 'r' \n;é\`

func TestInstallChangeAndUninstall(t *testing.T) {
	s := newScene(t, "life", "alice")
	s.writeKubeconfig(odd + "/auth/kubeconfig")
	cd := "cd " + lab.ShellWord(odd) + "; "
	s.root("ln /opt/nodevouch " + lab.ShellWord(odd))
	install := cd + s.command("./nodevouch",
		"--kubeconfig auth/kubeconfig --report-dir out/report --audit-log /var/log/nodevouch/life/audit")

	lab.Contains(s, s.run(strings.Replace(install, "sudo ", "", 1)+" --dry-run"), "\nUser=alice\n")
	lab.Equal(s, s.traces(), "")
	lab.Contains(s, s.run(install), "is installed and running as alice", "has a token that expires")
	pid := s.property("MainPID")
	lab.Contains(s, s.root("tr '\\0' '\\n' </proc/"+pid+"/cmdline"),
		"/usr/local/bin/nodevouch@life\nrun\n--kubeconfig="+odd+"/auth/kubeconfig\n",
		"\n--report-dir="+odd+"/out/report", "\n--context=lab")
	s.awaitStatus("0 of 1 node")

	csr := s.approves()
	want := entry{
		Priority: "6", Node: s.node(), Reason: "NodeVouchApproved", Identifier: "nodevouch",
		Transport: "journal", UID: "1000",
	}
	got := s.journal("CSR=" + csr.Name + " REASON=NodeVouchApproved")[0]
	lab.Contains(s, got.Message, "approved", "csr="+csr.Name)
	got.Message = ""
	lab.Equal(s, fmt.Sprint(got), fmt.Sprint(want))
	stranger := shared.File(s, lab.Client("stranger"))
	lab.Equal(s, s.journal("CSR=" + stranger.Name)[0].Reason, "UnknownHost")
	stranger.Delete()
	s.journal("HOST=life_worker")
	lab.Equal(s, s.root("journalctl -q _TRANSPORT=stdout _SYSTEMD_UNIT="+s.unit), "")
	lab.Contains(s, s.run("cat /var/log/nodevouch/life/audit"), csr.Name)

	// The lab is cleaned and deployed again, and the user switches to another context.
	s.run(cd + "rm -r auth")
	s.awaitStatus("does not exist")
	s.write(odd+"/auth/kubeconfig",
		strings.Replace(read(t, shared.Kubeconfig), "current-context: lab", "current-context: other", 1))
	s.approves()
	s.run(cd + "sed -i s/other/lab/ auth/kubeconfig")

	lab.Contains(s, s.run(install), "is unchanged")
	lab.Equal(s, s.property("MainPID"), pid)
	s.run(cd + "rm -r out")
	s.root("systemctl restart " + s.unit)
	s.approves()
	pid = s.property("MainPID")
	lab.Contains(s, s.run(install+" --log-format json"), "is restarted")
	if s.property("MainPID") == pid {
		t.Error("the service was not restarted")
	}
	lab.Contains(s, s.journal("_TRANSPORT=stdout")[0].Message, `"level":`)

	lab.Contains(s, s.run("sudo /usr/local/bin/nodevouch@life service uninstall life"), "is removed")
	lab.Equal(s, s.traces(), "")
	lab.Contains(s, s.run("sudo /opt/nodevouch service uninstall life"), "is not installed")
	lab.Contains(s, s.run(cd+"cat out/report/*"), s.node())
}

func TestRefusalsChangeNothing(t *testing.T) {
	s := newScene(t, "refused", "bob")
	install, unit := s.command("nodevouch", "--kubeconfig k"), "/etc/systemd/system/"+s.unit
	s.fails(1, strings.TrimPrefix(install, "sudo "), "needs root")
	s.fails(1, "/opt/nodevouch service uninstall refused", "needs root")
	s.fails(1, "sudo unshare -m sh -c 'mount -t tmpfs none /run; /opt/nodevouch service install refused'",
		"does not run systemd")
	s.fails(1, install+" --audit-log /var/log/audit", "/var/log is not a directory that bob can write in")
	s.root("echo >/root/settings.yaml")
	s.fails(2, install+" --config /root/settings.yaml", "that bob can read")
	s.root("mount -t tmpfs -o size=1m none /usr/local/bin")
	s.fails(1, s.command("/opt/nodevouch", ""), "no space left")
	lab.Equal(s, s.traces(), "")
	s.root("umount /usr/local/bin; ln -s /dev/null " + unit)
	s.fails(1, install, "is masked")
	s.root("rm " + unit + "; echo mine >" + unit)
	s.fails(1, install, "was not written by nodevouch")
	s.fails(1, "sudo /opt/nodevouch service uninstall refused", "was not written by nodevouch")
	lab.Equal(s, s.root("cat "+unit+"; rm "+unit), "mine")

	// The guest's shell has this port.
	s.fails(1, install+" --listen :2323", "did not start", "address already in use")
	lab.Contains(s, s.run(install), "is installed and running")
}

func TestRemoteLibvirtAndSecrets(t *testing.T) {
	s := newScene(t, "remote", "bob")
	overTLS, sshd := shared.Hypervisor(s), shared.SSH(s)
	expose := func(uri string) *url.URL {
		u, err := url.Parse(uri)
		if err == nil {
			u, err = url.Parse(lab.Expose(s, uri, u.Port()))
		}
		if err != nil {
			t.Fatal(err)
		}
		return u
	}
	tls, ssh := expose(overTLS.TLS), expose(sshd.URL)
	for _, name := range []string{"cacert.pem", "clientcert.pem", "clientkey.pem"} {
		s.write("pki/"+name, read(t, tls.Query().Get("pkipath")+"/"+name))
	}
	tls.RawQuery = "pkipath=pki"
	s.write(".ssh/id_ed25519", read(t, sshd.Key))
	s.write(".ssh/known_hosts", strings.Replace(read(t, sshd.KnownHosts), "127.0.0.1", ssh.Hostname(), 1))
	s.writeKubeconfig(".kube/config")
	const proxy = `http://me:a$b"c\d%20@127.0.0.1:1`
	flags := fmt.Sprintf(" nodevouch service install remote --network %s --libvirt '%s' --libvirt '%s'",
		s.net.Bridge, tls, ssh)
	lab.Contains(s, s.run("sudo NO_PROXY=192.0.2.1 HTTPS_PROXY="+lab.ShellWord(proxy)+flags), "sudo drops KUBECONFIG",
		"--kubeconfig=/home/bob/.kube/config")

	// The first node is reached over SSH, and this one over TLS.
	s.approves()
	s.net.Define(s, lab.Domain{Name: "remote_tls", OnBridge: true, On: overTLS}).Start(s).
		Reserve(s, "remote-tls", s.net.IP(3))
	s.awaitStatus("of 2 nodes")
	lab.Contains(s, s.root("tr '\\0' '\\n' </proc/"+s.property("MainPID")+"/environ")+"\n", "HTTPS_PROXY="+proxy+"\n",
		"NO_PROXY=192.0.2.1\n")
	lab.Equal(s, s.root("stat -c %a $(grep -rl me:a /etc/systemd)"), "600")
	s.run("sudo" + flags)
	lab.Equal(s, s.root("find /etc/systemd -name '*.env'"), "")
}

func TestTheHook(t *testing.T) {
	s := newScene(t, "hooked", "alice")
	s.run("cp -r /opt/clone/dev-scripts .")
	s.write("dev-scripts/config_user.sh",
		"source /opt/clone/configs/dev-scripts-hook.sh\n"+
			"CLUSTER_NAME=hooked\nBAREMETAL_NETWORK_NAME=hooked\nNODEVOUCH_LIBVIRT="+libvirt)
	s.write("dev-scripts/next-kubeconfig", strings.NewReplacer("current-context: lab", "current-context: admin",
		"- name: lab\n    context", "- name: admin\n    context").Replace(read(t, shared.Kubeconfig)))
	step := func(name string) {
		t.Helper()
		s.run("cd dev-scripts; bash ./" + name)
		// An emulated install may outlast the hook's patience.
		s.await("the install to end", func() bool { _, status := host.Try("root", "pidof sudo"); return status == 1 })
	}
	step("02_configure_host.sh")
	pid := s.property("MainPID")
	for range 2 {
		s.awaitStatus("does not exist")
		step("06_create_cluster.sh")
		s.approves()
		step("ocp_cleanup.sh")
	}
	lab.Equal(s, s.property("MainPID"), pid)
}

// The services differ in their users and binaries, and one is the packages' own.
func TestSeveralServicesSurviveAReboot(t *testing.T) {
	alice, root, packaged := newScene(t, "own", "alice"), newScene(t, "admin", "root"), newScene(t, "packaged", "root")
	alice.writeKubeconfig("kubeconfig")
	root.run("cp /opt/clone/configs/nodevouch@.service /usr/lib/systemd/system")
	t.Cleanup(func() { root.run("rm /usr/lib/systemd/system/nodevouch@.service") })
	alice.run(alice.command("/opt/nodevouch", "--kubeconfig=~/kubeconfig"))
	lab.Contains(root, root.run(root.command("nodevouch", "--kubeconfig /home/alice/kubeconfig --audit-log log/audit")),
		"as root:\n  /usr/bin/nodevouch run")
	packaged.write("/etc/nodevouch/packaged.yaml",
		"kubeconfig: /home/alice/kubeconfig\nnetwork: packaged\naudit-log: "+
			"/var/log/nodevouch/packaged/audit\nlibvirt: "+libvirt)
	packaged.run("systemctl enable --now " + packaged.unit)

	host.Reboot(t)
	alice.approves()
	for s, audit := range map[*scene]string{root: "/root/log/audit", packaged: "/var/log/nodevouch/packaged/audit"} {
		csr := s.approves()
		s.await("the audit log", func() bool { return strings.Contains(s.run("cat "+audit), csr.Name) })
	}

	pid := alice.property("MainPID")
	alice.run("kill -KILL " + pid)
	alice.approves()
	lab.Equal(alice, alice.property("NRestarts"), "1")

	lab.Contains(packaged, packaged.run(packaged.command("nodevouch", "--kubeconfig /home/alice/kubeconfig")),
		"is restarted")
	lab.Equal(packaged, packaged.run("readlink /etc/systemd/system/*.wants/"+packaged.unit),
		"/etc/systemd/system/"+packaged.unit)
	packaged.run("nodevouch service uninstall packaged; systemctl enable --now " + packaged.unit +
		"; nodevouch service uninstall packaged")
	lab.Equal(packaged, packaged.traces(), "")
	lab.Equal(root, root.property("NRestarts")+root.property("ActiveState"), "0active")
}
