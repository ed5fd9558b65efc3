//go:build packaging

// Package packaging uses npuguard as it is handed out, from outside the checkout. Run it with "make test-packaging".
package packaging

import (
	"crypto/rand"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

const module = "github.com/npuguard/npuguard"

func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", name, args, err, out)
	}
	return string(out)
}

func checkout(t *testing.T) string {
	root, err := rig.Root()
	bustest.Must(t, err)
	return root
}

func works(t *testing.T, binary, version string) {
	t.Helper()
	dir := t.TempDir()
	for _, program := range []string{binary, binary + "-lean", binary + "-cluster"} {
		if out := run(t, dir, nil, program, "--version"); !strings.Contains(out, version) {
			t.Errorf("the version of %s is %q, want %s", program, out, version)
		}
	}
	if out := run(t, dir, nil, binary, "demo"); !strings.Contains(out, "reset succeeded") {
		t.Errorf("the demo printed:\n%s", out)
	}
}

func TestArchives(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	run(t, checkout(t), []string{smallPlugin(t)}, "make", "dist", "VERSION=v0.0.1", "DIST="+dist, "BASE_URL="+baseURL+"/")
	if out := run(t, dist, nil, "sha256sum", "--check", "SHA256SUMS"); strings.Count(out, ": OK") != 10 || !strings.Contains(out, "npuguard-0.0.1.tgz") {
		t.Errorf("want two archives for nodes, six of the plugin, its manifest and the chart:\n%s", out)
	}
	checkKrew(t, dist, "v0.0.1")
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		name := "npuguard-v0.0.1-linux-" + arch
		run(t, dist, nil, "tar", "xzf", name+".tar.gz")
		binary := filepath.Join(dist, name, "bin", "npuguard")
		for _, program := range []string{binary, binary + "-lean", binary + "-cluster"} {
			f, err := elf.Open(program)
			bustest.Must(t, err)
			if f.Machine != machine {
				t.Errorf("%s is for %v", program, f.Machine)
			}
			bustest.Must(t, f.Close())
		}
		if arch == strings.TrimSpace(run(t, dist, nil, "go", "env", "GOARCH")) {
			works(t, binary, "v0.0.1")
		}
	}
}

// TestModule takes the module from a tagged clone of the last commit, as the Go tool would from GitHub.
func TestModule(t *testing.T) {
	t.Parallel()
	// A version of its own, since the module cache keeps what it has once seen.
	clone, version := t.TempDir(), "v0.0.1-test"+strings.ToLower(rand.Text())
	run(t, clone, nil, "git", "clone", "--quiet", checkout(t), ".")
	run(t, clone, nil, "git", "tag", version)
	bin := t.TempDir()
	env := []string{
		"GOPRIVATE=" + module, "GOBIN=" + bin, "GIT_ALLOW_PROTOCOL=file", "GOFLAGS=-modcacherw",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + clone + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	cache := strings.TrimSpace(run(t, bin, nil, "go", "env", "GOMODCACHE"))
	t.Cleanup(func() {
		downloads, _ := filepath.Glob(filepath.Join(cache, "cache/download", module, "@v", version+".*"))
		for _, path := range append(downloads, filepath.Join(cache, module+"@"+version)) {
			bustest.Must(t, os.RemoveAll(path))
		}
	})

	run(t, bin, env, "go", "install", module+"/cmd/...@"+version)
	works(t, filepath.Join(bin, "npuguard"), version)
	if out := run(t, bin, nil, filepath.Join(bin, "kubectl-npuguard"), "version"); !strings.Contains(out, version) {
		t.Errorf("the plugin's version is %q, want %s", out, version)
	}

	outside := t.TempDir()
	for _, example := range []string{"webhook-plugin", "reset-log"} {
		source, err := os.ReadFile(filepath.Join(clone, "examples", example, "main.go"))
		bustest.Must(t, err)
		bustest.Must(t, os.Mkdir(filepath.Join(outside, example), 0o755))
		bustest.Must(t, os.WriteFile(filepath.Join(outside, example, "main.go"), source, 0o644))
	}
	run(t, outside, env, "go", "mod", "init", "example.com/outside")
	run(t, outside, env, "go", "get", module+"/client@"+version, module+"/hook@"+version)
	run(t, outside, append(env, "GOFLAGS=-modcacherw -mod=mod"), "go", "build", "./...")
}
