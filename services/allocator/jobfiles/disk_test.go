package jobfiles

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func someFolder(dir string) (f folder, path string) {
	f, _ = kinds()[0].folder("default", "job")
	return f, filepath.Join(dir, f.parent, f.name())
}

func wantFile(t *testing.T, path, text string) {
	t.Helper()
	if info, err := os.Lstat(path); err != nil || info.Mode() != 0o644 {
		t.Fatalf("%s is %v, %v", path, info, err)
	}
	if found, err := os.ReadFile(path); string(found) != text {
		t.Errorf("%s holds %q, %v", path, found, err)
	}
}

func TestNothingThatAJobPutsInItsFolderLeadsOutside(t *testing.T) {
	for name, put := range map[string]func(victim, path string) error{
		"a link":          os.Symlink,
		"a hard link":     os.Link,
		"a relative link": func(_, path string) error { return os.Symlink("../other.reset-config-job/reset.json", path) },
		"a link to a dir": func(victim, path string) error { return os.Symlink(filepath.Dir(victim), path) },
		"a pipe":          func(_, path string) error { return unix.Mkfifo(path, 0o644) },
		"a private file":  func(_, path string) error { return os.WriteFile(path, []byte("ours"), 0o600) },
		"a directory": func(victim, path string) error {
			return errors.Join(os.Mkdir(path, 0o755), os.Symlink(filepath.Dir(victim), filepath.Join(path, "out")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			f, path := someFolder(dir)
			victim := filepath.Join(dir, f.parent, "other.reset-config-job/reset.json")
			must(t, f.fill(dir, nil), os.Mkdir(filepath.Dir(victim), 0o755), os.WriteFile(victim, []byte("kept"), 0o644), os.Chmod(victim, 0o644))
			must(t, put(victim, path+"/reset.json"), put(victim, path+"/restartType"), put(victim, path+"/own"))
			must(t, f.fill(dir, map[string]string{"reset.json": "ours"}))
			wantFile(t, path+"/reset.json", "ours")
			if _, err := os.Lstat(path + "/restartType"); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("a file with no key stays: %v", err)
			}
			must(t, os.WriteFile(filepath.Join(dir, f.parent, f.draft()), nil, 0o644), f.remove(dir))
			wantFile(t, victim, "kept")
			if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 {
				t.Errorf("left: %v", left)
			}
		})
	}
}

func TestOnlyADirectoryWithAJobsNameIsAJobsFolder(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	f, path := someFolder(dir)
	parent := filepath.Dir(path)
	for _, name := range []string{"config", "default.reset-config-", "default.data-trace-job", "Big.reset-config-job", "default.reset-config-job copy", "a.reset-config-b.c"} {
		must(t, os.MkdirAll(filepath.Join(parent, name), 0o755))
	}
	must(t, os.Symlink(outside, path), os.WriteFile(path+"2", nil, 0o644))
	if found, err := f.existing(dir); err != nil || len(found) != 1 || found[0].job != "b.c" {
		t.Errorf("found %v, %v", found, err)
	}
	err := f.fill(dir, map[string]string{"reset.json": "ours"})
	if written, _ := os.ReadDir(outside); err == nil || len(written) > 0 {
		t.Errorf("through a link it wrote %v, with %v", written, err)
	}
}

// The chart's allocator has no capabilities, so it cannot enter a directory of mode 0666.
func TestModesAreSaneWhateverWasThere(t *testing.T) {
	dir := t.TempDir()
	f, path := someFolder(dir)
	must(t, os.MkdirAll(path, 0o755), os.Chmod(path, 0o666), os.Chmod(filepath.Dir(path), 0o644))
	defer unix.Umask(unix.Umask(0o077))
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that no other goroutine gets this thread
		var none [2]unix.CapUserData
		err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
		done <- errors.Join(err, f.fill(dir, map[string]string{"reset.json": "ours"}))
	}()
	must(t, <-done)
	wantFile(t, path+"/reset.json", "ours")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o755 {
		t.Errorf("the folder is %v, %v", info, err)
	}
}
