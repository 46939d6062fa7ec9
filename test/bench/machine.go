package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
)

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

// describeMachine must be called before the lab adds to the load.
func (b *bench) describeMachine() string {
	version := func(program string) []byte {
		out, err := exec.Command(program, "--version").Output()
		b.check(err)
		return versionNumber.Find(out)
	}
	firstWord := func(path string) string { return strings.Fields(b.read(path))[0] }
	return fmt.Sprintf("%s, %d cores, load average %s at the start\nLinux %s, %s, Kubernetes %s, etcd %s, libvirt %s",
		b.procField("/proc/cpuinfo", "model name"), runtime.NumCPU(), firstWord("/proc/loadavg"),
		firstWord("/proc/sys/kernel/osrelease"), runtime.Version(), version("kube-apiserver"), version("etcd"),
		version("libvirtd"))
}

func (b *bench) read(path string) string {
	content, err := os.ReadFile(path)
	b.check(err)
	return string(content)
}

// procField returns the first value of a field in a file of "field: value" lines.
func (b *bench) procField(path, field string) string {
	for line := range strings.Lines(b.read(path)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == field {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
