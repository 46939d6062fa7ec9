package cluster

import (
	"errors"
	"io/fs"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/userfile"
)

// CheckOwners says why a kubeconfig that nobody has named must not be used, or returns nil. It can
// run a program, so only this user and root may be able to change it.
func CheckOwners(path string) error {
	err := userfile.CheckOwners(path)
	unsafe, isUnsafe := errors.AsType[userfile.UnsafeError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return problem(NoKubeconfig, "the kubeconfig %s does not exist yet", path)
	case !isUnsafe:
		return PermanentError{problem(BadKubeconfig, "the kubeconfig %s is skipped: %w", path, err)}
	}
	p := problem(BadKubeconfig, "the kubeconfig %s is skipped, since it can run a program and %w", path, err)
	if unsafe.Owner != "" {
		p.Fix = "run nodevouch as that user or, if you trust the file, name it with --kubeconfig"
	} else {
		p.Fix, p.Command = "if you trust the file, run:", "chmod go-w "+inventory.ShellWord(unsafe.Path)
		p.CommandFollows = true
	}
	return PermanentError{p}
}

// loadCheckedAccess is loadAccess, with the check that the options ask for. That is made again after the
// read, since a path that its owner has just removed from a directory like /tmp is anybody's to make.
func loadCheckedAccess(opts Options) (access, error) {
	if !opts.CheckOwners {
		return loadAccess(opts)
	}
	if err := CheckOwners(opts.Kubeconfig); err != nil {
		return access{}, err
	}
	a, err := loadAccess(opts)
	if err := CheckOwners(opts.Kubeconfig); err != nil {
		return access{}, err
	}
	return a, err
}
