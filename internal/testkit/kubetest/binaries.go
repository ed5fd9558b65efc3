package kubetest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const (
	kubeVersion  = "1.34"
	setupEnvtest = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
)

// binaries returns a directory that holds kube-apiserver and etcd, and fetches them if need be.
func binaries() (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if !complete(dir) {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS is %s, which lacks kube-apiserver or etcd", dir)
		}
		return filepath.Abs(dir)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "npuguard", "apiserver-"+kubeVersion)
	if err := os.MkdirAll(home, 0o755); err != nil {
		return "", err
	}
	// The test binaries of several packages start at once.
	lock := flock.New(filepath.Join(home, "lock"))
	if err := lock.Lock(); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()

	// The link is made last, so a fetch that was cut short is begun again, and one that was not needs no network.
	link := filepath.Join(home, "bin")
	if complete(link) {
		return link, nil
	}
	dir, err := fetch(home)
	if err == nil && !complete(dir) {
		err = fmt.Errorf("%s lacks one of them", dir)
	}
	if err != nil {
		return "", fmt.Errorf("fetch kube-apiserver and etcd (or name their directory in KUBEBUILDER_ASSETS): %w", err)
	}
	return link, renameio.Symlink(dir, link)
}

// fetch installs the binaries somewhere under home, and returns their directory.
func fetch(home string) (string, error) {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return output("go", "run", setupEnvtest, "use", kubeVersion+".x", "--force", "--bin-dir", filepath.Join(home, "envtest"), "--print", "path")
	}
	prefix := filepath.Join(home, "conda")
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	_, err := output("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+kubeVersion, "etcd")
	return filepath.Join(prefix, "bin"), err
}

func complete(dir string) bool {
	for _, name := range []string{"kube-apiserver", "etcd"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode()&0o100 == 0 {
			return false
		}
	}
	return true
}

func output(name string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &complaint)
	}
	return strings.TrimSpace(string(out)), nil
}
