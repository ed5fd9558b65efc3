package kubetest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const (
	kubeVersion  = "1.34"
	setupEnvtest = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
)

// Binaries returns a directory that holds kube-apiserver and etcd, and fetches them if need be.
func Binaries() (string, error) {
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
	prefix := filepath.Join(cache, "npuguard", "kube-"+kubeVersion)
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return "", err
	}
	// The test binaries of several packages start at once.
	lock := flock.New(prefix + ".lock")
	if err := lock.Lock(); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()

	bin := filepath.Join(prefix, "bin")
	if installed(prefix, "kubernetes-server") && installed(prefix, "etcd") && complete(bin) {
		return bin, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return output("go", "run", setupEnvtest, "use", kubeVersion+".x", "--bin-dir", prefix+"-envtest", "--print", "path")
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	_, err = output("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+kubeVersion, "etcd")
	return bin, err
}

// installed looks for the record that micromamba writes after a package's last file.
func installed(prefix, pkg string) bool {
	records, _ := filepath.Glob(filepath.Join(prefix, "conda-meta", pkg+"-*.json"))
	return len(records) > 0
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
		return "", fmt.Errorf("fetch kube-apiserver and etcd (or name their directory in KUBEBUILDER_ASSETS): %s: %w\n%s", cmd, err, &complaint)
	}
	return strings.TrimSpace(string(out)), nil
}
