// Package simlib compiles the simulated libdcmi.so and liblingqu-dcmi.so for tests. They pass each
// call to the simulator that NPUGUARD_SIM_SOCKET names.
package simlib

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

//go:embed c
var sources embed.FS

// Variant is a build of the library, named by the macro that selects it.
type Variant string

// The variants.
const (
	// Current has every symbol.
	Current Variant = "CURRENT"
	// SocNames has the out-of-band calls under their deprecated names only, and the shorter ECC structure.
	SocNames Variant = "SOC_NAMES"
	// Old lacks the symbols that early drivers do.
	Old Variant = "OLD_DRIVER"
)

// Build returns the path of the library, compiled with $CC unless the cache has it.
func Build(t testing.TB, variant Variant) string {
	t.Helper()
	return build(t, "libdcmi.so", "-D"+string(variant), "c/libdcmi.c", "c/events.c", "c/parts.c", "c/vnpus.c")
}

// BuildLingqu is [Build] for the switches' library.
func BuildLingqu(t testing.TB) string {
	t.Helper()
	// Its replies hold the nine values of each of the simulator's 2048 faults.
	return build(t, "liblingqu-dcmi.so", "-DREPLY_VALUES=(9*2048)", "c/liblingqu.c")
}

func build(t testing.TB, file string, arguments ...string) string {
	t.Helper()
	command := append(strings.Fields(cmp.Or(os.Getenv("CC"), "cc")),
		"-std=gnu11", "-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread", "-o", file, "c/link.c")
	command = append(command, arguments...)
	hash := sha256.New()
	fmt.Fprintln(hash, runtime.GOARCH, command)
	names, _ := fs.Glob(sources, "c/*") // fails only on a bad pattern
	for _, name := range names {
		source, _ := sources.ReadFile(name) // it is part of the program
		hash.Write(source)
	}
	cache, err := os.UserCacheDir()
	library := filepath.Join(cache, "npuguard", "simlib", fmt.Sprintf("%.8x", hash.Sum(nil)), file)
	if _, missing := os.Stat(library); err == nil && missing != nil {
		err = compile(command, library)
	}
	if err != nil {
		t.Fatalf("build the simulated %s: %v", file, err)
	}
	return library
}

// compile builds aside and renames, since the tests of several packages may be doing the same.
func compile(command []string, library string) error {
	if err := os.MkdirAll(filepath.Dir(library), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(library), "build")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := os.CopyFS(work, sources); err != nil {
		return err
	}
	cc := exec.Command(command[0], command[1:]...)
	cc.Dir = work
	if output, err := cc.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cc, err, output)
	}
	return os.Rename(filepath.Join(work, filepath.Base(library)), library)
}
