package files

import (
	"errors"
	"io/fs"
	"os"

	"github.com/nodevouch/nodevouch/hypervisor/dhcp"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// The causes for which a file gives nothing, or nothing to rely on.
const (
	denied    inventory.ProblemKind = "a file is closed to this user"
	missing   inventory.ProblemKind = "a file is missing"
	hangs     inventory.ProblemKind = "a file system hangs"
	tooLarge  inventory.ProblemKind = "a file is past a limit"
	unusable  inventory.ProblemKind = "a file cannot be used"
	unsettled inventory.ProblemKind = "a file is unsettled"
)

// explain gives the error of a read its kind and its fix.
func (f *File) explain(err error) inventory.Problem {
	p := inventory.Problem{Found: err.Error(), Cause: err}
	switch {
	case errors.Is(err, fs.ErrPermission):
		path := f.path
		// It may be a file that this one includes.
		if closed, ok := errors.AsType[*fs.PathError](err); ok {
			path = closed.Path
		}
		p.Kind = denied
		p.Fix = "let this user read it and enter its directory. " +
			"If its server replaces the file, also give the directory that ACL with -d:"
		p.Command = `sudo setfacl -m "u:${USER}:r" ` + inventory.ShellWord(path)
		p.CommandFollows = true
	case errors.Is(err, fs.ErrNotExist):
		flag := "--leases"
		if f.kind == inventory.ReservationFile {
			flag = "--reservations"
		}
		p.Kind = missing
		p.Fix = "correct the path of " + flag + ", or start the DHCP server that writes the file"
	case errors.Is(err, os.ErrDeadlineExceeded):
		p.Kind = hangs
		p.Fix = "see that its file system answers"
	case errors.Is(err, dhcp.ErrLimit):
		p.Kind = tooLarge
		p.Fix = "give a file that holds less, such as only the cluster's subnet"
	default:
		p.Kind = unusable
		p.Fix = "correct the file; --leases takes what a DHCP server wrote, and --reservations its configuration " +
			"or a hosts file"
	}
	return p
}

func (f *File) explainUnsettled(why string) inventory.Problem {
	return inventory.Problem{
		Kind:  unsettled,
		Found: f.path + " " + why,
		Fix:   "if that lasts, see that its writer is running and its disk is not full",
	}
}
