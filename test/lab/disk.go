package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const diskSize = 16 << 20

// Disk is the mount point of a small file system.
type Disk string

// SmallDisk mounts a tmpfs until the test ends.
func SmallDisk(t T) Disk {
	t.Helper()
	path := filepath.Join(dir, "disk-"+NewUUID())
	check(t, os.Mkdir(path, 0o755))
	check(t, syscall.Mount("tmpfs", path, "tmpfs", 0, fmt.Sprint("size=", diskSize)))
	t.Cleanup(func() { _ = syscall.Unmount(path, syscall.MNT_DETACH) })
	return Disk(path)
}

// File returns the path of a file on the disk.
func (d Disk) File(name string) string { return filepath.Join(string(d), name) }

// Fill takes every free block, until it is mended. A file can still grow to the
// end of its last block, so a write may be cut short.
func (d Disk) Fill(t T) (mend func()) {
	t.Helper()
	if err := os.WriteFile(d.File("ballast"), make([]byte, diskSize+1), 0o644); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	return func() { check(t, os.Remove(d.File("ballast"))) }
}
