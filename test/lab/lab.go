// Package lab runs real libvirt, DHCP and Kubernetes servers and guests in
// private namespaces, for the demo and the end-to-end tests.
package lab

import (
	"embed"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"text/template"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

// Timeout bounds every wait, so only a test that fails takes this long. The longest step is the boot of an
// emulated guest up to its kubelet's port, which takes over 80 s on a busy machine.
const Timeout = 5 * time.Minute

//go:embed files
var files embed.FS

var templates = template.Must(template.ParseFS(files, "files/*"))

// T is the part of testing.T that the lab uses. A step that fails is fatal.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Process is the T of a main function. A failure ends the process, and nothing
// needs cleaning up, since everything ends with the lab's namespaces.
type Process struct{}

// Helper does nothing.
func (Process) Helper() {}

// Cleanup does nothing.
func (Process) Cleanup(func()) {}

// Fatalf prints, and exits with status 1.
func (Process) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

// Lab is one hypervisor and one cluster.
type Lab struct {
	// Main is the network that holds the API server's address.
	Main *Network

	Libvirtd *Server
	Etcd     *Server
	// Resolver is the hypervisor's own.
	Resolver *DNS

	Cluster
	signer    *Server
	subnets   chan int
	serial    atomic.Int32
	initramfs sync.Once
	// networkMu keeps two networks from setting up their firewall rules at once.
	networkMu sync.Mutex
}

// Start starts the servers. Enter must have been called.
func Start(t T) *Lab {
	t.Helper()
	return start(t, &Lab{})
}

// StartWithProtobuf is Start with the format in etcd that real clusters have. No object can then be aged.
func StartWithProtobuf(t T) *Lab {
	t.Helper()
	return start(t, &Lab{Cluster: Cluster{storage: runtime.ContentTypeProtobuf}})
}

func start(t T, l *Lab) *Lab {
	t.Helper()
	if os.Getenv(stageVar) != "inside" {
		t.Fatalf("the lab may be started only after Enter")
	}
	// The control plane takes longest, and needs no network to start.
	l.startControlPlane(t)
	l.Resolver = startDNS(t, resolverAddress, 53)
	l.startLibvirt(t)
	l.setUp(t, APIURL)
	l.startSigner(t)
	return l
}

// Eventually polls until done returns true.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("timed out waiting for %s", what)
	}
}

func poll(done func() bool) bool {
	for deadline := time.Now().Add(Timeout); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Must makes an error fatal.
func Must(t T, err error) {
	t.Helper()
	check(t, err)
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func run(t T, args ...string) string {
	t.Helper()
	out, err := exec.Command(args[0], args[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

func succeeds(args ...string) bool { return exec.Command(args[0], args[1:]...).Run() == nil }

func render[D any](t T, name string, data D) string {
	t.Helper()
	var out strings.Builder
	check(t, templates.ExecuteTemplate(&out, name, data))
	return out.String()
}

// WriteFile replaces a file in one step, and returns its path.
func WriteFile(t T, path, content string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path+".new", []byte(content), 0o644))
	check(t, os.Rename(path+".new", path))
	return path
}

// CopyFile replaces a file in one step, and returns its path.
func CopyFile(t T, from, to string) string {
	t.Helper()
	return WriteFile(t, to, readFile(t, from))
}

func readFile(t T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// tail returns the end of a log, for a failure's message.
func tail(path string) string {
	content, _ := os.ReadFile(path)
	return string(content[max(0, len(content)-4000):])
}
