package programs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// kubernetesVersion is installed unless PATH has Kubernetes or another is asked for.
const kubernetesVersion = "1.34.3"

func (in *Installer) version() string { return cmp.Or(in.Kubernetes, kubernetesVersion) }

var kubernetesPrograms = []string{"kube-apiserver", "kube-controller-manager", "kubelet"}

func (in *Installer) condaDir() string { return filepath.Join(in.Cache, "conda-"+in.version()) }

func (in *Installer) releaseDir() string {
	return filepath.Join(in.Cache, "release-"+in.version())
}

func (in *Installer) missingKubernetes() []string {
	return slices.DeleteFunc(slices.Clone(kubernetesPrograms), func(program string) bool {
		path := in.lookPath(program)
		return path != "" && (in.Kubernetes == "" || strings.HasPrefix(path, in.Cache))
	})
}

func (in *Installer) conda() string {
	for _, program := range []string{"micromamba", "mamba", "conda"} {
		if path := in.lookPath(program); path != "" {
			return path
		}
	}
	return ""
}

func (in *Installer) kubernetesOrigin() string {
	if conda := in.conda(); conda != "" {
		return "conda-forge through " + filepath.Base(conda)
	}
	return "the official release at " + in.Release
}

func (in *Installer) installKubernetes() error {
	if conda := in.conda(); conda != "" {
		if err := os.RemoveAll(in.condaDir()); err != nil {
			return err
		}
		return in.run("", conda, "create", "--quiet", "--yes", "--prefix", in.condaDir(), "--override-channels",
			"--channel", "conda-forge",
			"kubernetes-server="+in.version(), "kubernetes-node="+in.version())
	}
	if err := os.MkdirAll(in.releaseDir(), 0o755); err != nil {
		return err
	}
	for _, program := range in.missingKubernetes() {
		if err := in.download(program); err != nil {
			return fmt.Errorf("download %s: %w", program, err)
		}
	}
	return nil
}

// download gives the file its name only once its checksum is right.
func (in *Installer) download(program string) error {
	url := fmt.Sprintf("%s/v%s/bin/linux/amd64/%s", in.Release, in.version(), program)
	var published strings.Builder
	if err := get(url+".sha256", &published); err != nil {
		return err
	}
	file, err := os.CreateTemp(in.releaseDir(), "partial")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	sum := sha256.New()
	if err := errors.Join(get(url, io.MultiWriter(file, sum)), file.Chmod(0o755), file.Close()); err != nil {
		return err
	}
	want, _, _ := strings.Cut(strings.TrimSpace(published.String()), " ")
	if got := hex.EncodeToString(sum.Sum(nil)); got != want {
		return fmt.Errorf("its SHA-256 checksum is %s, but the release gives %.64q", got, want)
	}
	return os.Rename(file.Name(), filepath.Join(in.releaseDir(), program))
}

func get(url string, to io.Writer) error {
	response, err := (&http.Client{Timeout: 20 * time.Minute}).Get(url)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(to, response.Body)
	return err
}
