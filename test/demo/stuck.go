package main

import (
	"fmt"
	"strings"

	"github.com/nodevouch/nodevouch/test/lab"
)

// showStuckGuest starts a guest that has nothing to boot, shows what nodevouch makes of it, and removes it.
func showStuckGuest(d *demo, l *lab.Lab, daemon *lab.Nodevouch) {
	d.heading("A third guest is started, but somebody forgot its disk. It never asks, so the cluster cannot say why")
	guest := l.Main.Define(d, lab.Domain{Name: "vm-2", ConsoleLog: "/var/log/libvirt/vm-2-console.log"})
	guest.Reserve(d, "worker-2", l.Main.IP(3)).Start(d)
	daemon.Logs(d, "(domain vm-2) is stuck")
	showCommand(d, l, "NothingToBoot: ", "status")
	showCommand(d, l, "| No bootable device", "explain", "worker-2")
	guest.Delete()
	d.say("vm-2 is deleted again.")
}

// showCommand prints what a command of nodevouch says. It must succeed, and say what is wanted.
func showCommand(d *demo, l *lab.Lab, wanted string, args ...string) {
	command := "nodevouch " + strings.Join(args, " ")
	d.heading("What `" + command + "` says")
	screen, err := lab.AsShipped(l.Command(args...)).CombinedOutput()
	fmt.Printf("\n%s\n", screen)
	if err != nil || !strings.Contains(string(screen), wanted) {
		d.Fatalf("%s was to succeed and say %q: %v", command, wanted, err)
	}
}
