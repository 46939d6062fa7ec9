package cluster

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/nodevouch/nodevouch/internal/userfile"
)

// maxKubeconfig is the limit for a kubeconfig, and for each file that it names.
// That is room for about a thousand clusters.
const maxKubeconfig = 8 * userfile.MiB

// ReadKubeconfig merges those of the files that exist. It waits for a pipe's writer.
func ReadKubeconfig(paths []string) (*api.Config, error) {
	raw, _, err := readKubeconfig(paths)
	return raw, err
}

// readKubeconfig also returns what pasting has spoiled, which client-go may not mind.
func readKubeconfig(paths []string) (raw *api.Config, spoiled, err error) {
	var rules clientcmd.ClientConfigLoadingRules
	contents := map[string][]byte{}
	for _, path := range paths {
		readable, data, err := readOnce(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case errors.Is(err, fs.ErrPermission):
			return nil, nil, PermanentError{withFix(problem(BadKubeconfig, "the kubeconfig %s cannot be read: %w", path, err),
				"run nodevouch as the file's owner, or give it a copy that this user can read")}
		case errors.Is(err, syscall.EISDIR):
			return nil, nil, PermanentError{problem(BadKubeconfig, "the kubeconfig %s is a directory", path)}
		case err != nil:
			return nil, nil, PermanentError{problem(BadKubeconfig, "the kubeconfig %s cannot be read: %w", path, err)}
		}
		if err := userfile.CheckPasted(data); err != nil && spoiled == nil {
			spoiled = PermanentError{withFix(problem(BadKubeconfig, "in the kubeconfig %s, %w", path, err),
				"mend that line, or copy the file itself from where it came")}
		}
		err = checkComplexity(data)
		if errors.As(err, &brokenYAML{}) {
			return nil, nil, cmp.Or(spoiled, halfWritten(nameOf(paths), err))
		}
		if err != nil {
			return nil, nil, PermanentError{problem(BadKubeconfig, "the kubeconfig %s cannot be read: %w", path, err)}
		}
		contents[path] = data
		rules.Precedence = append(rules.Precedence, readable)
	}
	raw, err = rules.Load()
	if err == nil {
		return raw, spoiled, nil
	}
	for _, path := range paths {
		if bad := findBadValue(path, contents[path]); bad != nil {
			return nil, nil, cmp.Or(spoiled, bad)
		}
	}
	return nil, nil, cmp.Or(spoiled, halfWritten(nameOf(paths), err))
}

// pipes has a func() (*os.File, error) for each pipe, which returns the copy of what it held.
var pipes sync.Map

// readOnce returns a file's content, and a path at which client-go can read it again.
func readOnce(path string) (readable string, data []byte, err error) {
	if userfile.IsPipe(path) {
		kept, _ := pipes.LoadOrStore(path, sync.OnceValues(func() (*os.File, error) { return copyOf(path) }))
		file, err := kept.(func() (*os.File, error))()
		if err != nil {
			pipes.Delete(path)
			return "", nil, err
		}
		path = fmt.Sprint("/proc/self/fd/", file.Fd())
	}
	data, err = userfile.Read(path, maxKubeconfig)
	return path, data, err
}

// copyOf keeps the credential in memory, and off every disk.
func copyOf(pipe string) (*os.File, error) {
	data, err := userfile.Read(pipe, maxKubeconfig)
	if len(data) == 0 {
		return nil, cmp.Or(err, errors.New("it is a pipe, and nothing was written to it"))
	}
	fd, err := unix.MemfdCreate("kubeconfig", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), pipe)
	_, err = file.Write(data)
	return file, err
}

// checkNamedFiles bounds the files that client-go is about to read whole. It leaves
// it to client-go to say that one is missing.
func checkNamedFiles(server *api.Cluster, user *api.AuthInfo) error {
	for _, path := range []string{server.CertificateAuthority, user.ClientCertificate, user.ClientKey, user.TokenFile} {
		info, err := os.Stat(path)
		if err == nil && (info.Size() > maxKubeconfig || info.Mode()&fs.ModeDevice != 0) {
			return fmt.Errorf("it names %s, which is not a file of at most %d MiB", path, maxKubeconfig/userfile.MiB)
		}
	}
	return nil
}

// contentDigest changes when one of the files does. It is empty if that cannot be told, as
// for a pipe, which a read would use up.
func contentDigest(paths []string) string {
	var digest string
	for _, path := range paths {
		if path == "" {
			continue
		}
		if userfile.IsPipe(path) {
			return ""
		}
		data, err := userfile.Read(path, maxKubeconfig)
		digest += fmt.Sprintf("%q %x %v\n", path, sha256.Sum256(data), err)
	}
	return digest
}
