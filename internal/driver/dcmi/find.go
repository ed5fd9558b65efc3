package dcmi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// File is the name of one of Huawei's libraries.
type File string

// The libraries.
const (
	ChipsFile    File = "libdcmi.so"
	SwitchesFile File = "liblingqu-dcmi.so"
)

// flag is the one that names the file.
func (f File) flag() string {
	if f == SwitchesFile {
		return "--lingqu-library"
	}
	return "--dcmi-library"
}

// ErrNotFound means that no such library is installed that is safe to load. The file's name follows its words.
var ErrNotFound = errors.New("no usable")

// SearchPath returns the LD_LIBRARY_PATH under which the library finds its own
// dependencies: this process's, then the driver's folders. The loader reads it only
// when a process starts.
func SearchPath() []string {
	const lib = "/usr/local/Ascend/driver/lib64"
	// An empty or relative entry would make the working directory a source of code.
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	for _, dir := range []string{lib, lib + "/driver", lib + "/common"} {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Find returns the library to load. An explicit path is trusted as given. Otherwise
// it is the first in [SearchPath], /usr/local/dcmi or the loader's cache that only root can change.
func Find(ctx context.Context, file File, explicit string) (string, error) {
	if explicit != "" {
		if _, err := os.Stat(explicit); err != nil {
			return "", fmt.Errorf("%w %s: %w", ErrNotFound, file, err)
		}
		return filepath.Abs(explicit)
	}
	dirs := append(SearchPath(), "/usr/local/dcmi")
	var candidates, refusals []string
	for _, dir := range dirs {
		candidates = append(candidates, filepath.Join(dir, string(file)))
	}
	cache, _ := exec.CommandContext(ctx, "/sbin/ldconfig", "--print-cache").Output() // not every image has it
	for _, candidate := range append(candidates, inCache(file, string(cache))...) {
		path, err := trusted(candidate)
		if err == nil {
			return path, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			refusals = append(refusals, fmt.Sprintf("%s is refused, as %v", candidate, err))
		}
	}
	if len(refusals) > 0 {
		return "", fmt.Errorf("%w %s: %s; correct that, or name the file with %s", ErrNotFound, file, strings.Join(refusals, "; "), file.flag())
	}
	return "", fmt.Errorf("%w %s in %s or the loader's cache: install or mount the Ascend driver, or name the file with %s",
		ErrNotFound, file, strings.Join(dirs, ", "), file.flag())
}

// inCache picks the library's paths from lines such as "libdcmi.so (libc6,AArch64) => /usr/lib/libdcmi.so".
func inCache(file File, listing string) (paths []string) {
	for line := range strings.Lines(listing) {
		if entry, path, ok := strings.Cut(strings.TrimSpace(line), " => "); ok && strings.HasPrefix(entry, string(file)+" ") {
			paths = append(paths, path)
		}
	}
	return paths
}

// trusted resolves path, and checks that nobody but root could have put the file there.
func trusted(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	if err := rootOnly(path); err != nil {
		return "", err
	}
	for at := resolved; at != "/"; {
		at = filepath.Dir(at)
		if err := rootOnly(at); err != nil {
			return "", err
		}
	}
	return resolved, rootOnly(resolved)
}

func rootOnly(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || stat.Uid != 0 {
		return fmt.Errorf("%s is not owned by root", path)
	}
	if info.Mode().Type() != fs.ModeSymlink && info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("%s is writable by its group or by others", path)
	}
	return nil
}
