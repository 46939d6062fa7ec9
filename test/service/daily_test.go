package service

import (
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestAskingReloadingAndRemovingThePackage(t *testing.T) {
	own, packaged := newScene(t, "daily", "alice"), newScene(t, "shipped", "root")
	own.writeKubeconfig("daily")
	own.write("daily.yaml", "kubeconfig: daily\nonly: nothing\nreport-dir: daily-report\nlisten: 127.0.0.1:9440")
	own.run(own.command("/opt/nodevouch", "--config daily.yaml"))
	packaged.run("cp /opt/clone/configs/nodevouch@.service /usr/lib/systemd/system")
	t.Cleanup(func() { packaged.run("rm /usr/lib/systemd/system/nodevouch@.service /etc/nodevouch/shipped.yaml") })
	packaged.write("/etc/nodevouch/shipped.yaml", "kubeconfig: /home/alice/daily\nnetwork: shipped\nlibvirt: "+libvirt)
	packaged.run("systemctl enable --now " + packaged.unit)

	pid := own.property("MainPID")
	own.run("sed -i /only/d daily.yaml")
	own.approves()
	own.root("systemctl reload " + own.unit)
	own.await("the reload", func() bool {
		return strings.Contains(own.root("journalctl -q -u "+own.unit), "with nothing to change")
	})
	lab.Equal(own, own.property("MainPID"), pid)

	lab.Contains(own, own.run("nodevouch status --service daily"), own.node())
	lab.Contains(own, own.run("nodevouch run --once --config daily.yaml --network daily --libvirt "+libvirt), "left alone")
	lab.Contains(packaged, packaged.run("nodevouch hosts --service shipped"), packaged.node())
	lab.Contains(own, strings.Join(strings.Fields(own.root("nodevouch service list")), " "),
		"daily active /home/alice/daily 0 of 1 node", "shipped active /home/alice/daily")
	lab.Contains(own, own.run("nodevouch service uninstall daily --dry-run"),
		"Would stop "+own.unit, "Would remove /etc/systemd/system/multi-user.target.wants/"+own.unit)

	packaged.write("before-remove.sh", read(t, "../../packaging/before-remove.sh"))
	packaged.run("sh before-remove.sh remove")
	lab.Equal(own, own.property("ActiveState")+" "+packaged.property("ActiveState"), "active inactive")
}

func TestTheFirstReleasesUnitIsUpgraded(t *testing.T) {
	s := newScene(t, "old", "root")
	unit := "/etc/systemd/system/" + s.unit
	text := read(t, "../../internal/service/testdata/release-1.service")
	mark, _, _ := strings.Cut(text, "\n")
	s.write(unit, strings.Replace(text, " --network=ostestbm", " --network=old --libvirt="+libvirt, 1))
	s.write(unit+".env", mark+"\n")
	s.run("ln /opt/nodevouch /usr/local/bin/nodevouch@old; systemctl enable --now " + s.unit)
	lab.Contains(s, s.run("nodevouch service list"), "old", " active ", `my lab 100% $HOME "q"`)
	lab.Contains(s, s.run("nodevouch hosts --service old"), s.node())

	s.writeKubeconfig("old")
	lab.Contains(s, s.run(s.command("nodevouch", "--kubeconfig old")), "is restarted")
	lab.Contains(s, s.property("RestrictAddressFamilies"), "AF_NETLINK")
	s.approves()
	s.run("nodevouch service uninstall old")
	lab.Equal(s, s.traces(), "")
}
