package programs

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// libvirtPackages make up a libvirtd that runs QEMU and networks, and its clients.
var libvirtPackages = []string{
	"libvirt0", "libvirt-common", "libvirt-clients", "libvirt-daemon", "libvirt-daemon-common",
	"libvirt-daemon-log", "libvirt-daemon-driver-qemu", "libvirt-daemon-driver-network",
}

// libvirtTree is where the libvirt that was asked for is unpacked. It is empty if the machine's own is used.
func (in *Installer) libvirtTree() string {
	if in.Libvirt == "" {
		return ""
	}
	return in.unpacked("libvirt-" + in.Libvirt)
}

func (in *Installer) lacksLibvirt() bool {
	_, err := os.Stat(in.libvirtTree())
	return in.Libvirt != "" && err != nil
}

// installLibvirt unpacks that version from Debian's backports. apt gets a list of sources
// and a state of its own for that, so the machine's stay as they are.
func (in *Installer) installLibvirt() error {
	out, _ := exec.Command("apt-get", "indextargets", "--format", "$(REPO_URI) $(CODENAME)",
		"Label: Debian", "Component: main").Output()
	mirror := strings.Fields(string(out))
	if len(mirror) < 2 {
		return fmt.Errorf("libvirt %s comes from Debian's backports, and apt knows no mirror of Debian", in.Libvirt)
	}
	release, _, _ := strings.Cut(mirror[1], "-")
	state, err := os.MkdirTemp(in.Cache, "backports")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(state) }()
	source := fmt.Sprintf("deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s %s-backports main\n",
		mirror[0], release)
	sources, lists := filepath.Join(state, "sources.list"), filepath.Join(state, "lists")
	if err := errors.Join(os.WriteFile(sources, []byte(source), 0o644), os.Mkdir(lists, 0o755)); err != nil {
		return err
	}
	args := []string{
		"-o", "Dir::Etc::SourceList=" + sources, "-o", "Dir::Etc::SourceParts=-", "-o", "Dir::State::Lists=" + lists,
		"-o", "Dir::Cache=" + state, "-o", "APT::Sandbox::User=root",
	}
	if err := in.run("", append([]string{"apt-get", "update", "-qq"}, args...)...); err != nil {
		return err
	}
	for _, name := range libvirtPackages {
		args = append(args, name+"="+in.Libvirt+"*")
	}
	return in.unpack(filepath.Base(in.libvirtTree()), args...)
}
