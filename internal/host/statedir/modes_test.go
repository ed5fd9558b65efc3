package statedir_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func write(t *testing.T, path string, mode fs.FileMode) string {
	t.Helper()
	bustest.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, mode), os.Chmod(path, mode)))
	return path
}

func TestMendLeavesAloneWhatIsNotOurs(t *testing.T) {
	top := t.TempDir()
	dir := statedir.Dir(top)
	neighbour, outside := write(t, filepath.Join(top, "notes"), 0o666), write(t, filepath.Join(t.TempDir(), "file"), 0o666)
	granted, receipt := write(t, dir.Credential(role.Observer), 0o640), write(t, filepath.Join(top, "upgrader", "revision"), 0o777)
	bustest.Must(t, errors.Join(os.Symlink(outside, filepath.Join(top, "upgrader", "link")), os.Chmod(top, fs.ModeSticky|0o777)))
	done, err := dir.Mend()
	if err != nil || len(done.Removed) > 0 {
		t.Fatal(done, err)
	}
	for path, want := range map[string]fs.FileMode{
		top: 0o777, neighbour: 0o666, outside: 0o666, granted: 0o640, receipt: 0o640, filepath.Dir(receipt): 0o750,
	} {
		if info, err := os.Stat(path); err != nil {
			t.Error(err)
		} else if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", path, info.Mode(), want)
		}
	}
}

func TestOnlyWhatAnotherUserLeftInAnOpenFolderIsRemoved(t *testing.T) {
	for ours, mend := range map[bool]func(statedir.Dir) (statedir.Mending, error){true: statedir.Dir.Mend, false: statedir.Dir.MendAsAnotherUser} {
		dir := statedir.Dir(t.TempDir())
		inOpen, link := write(t, dir.Credential(role.Operator), 0o600), filepath.Join(dir.Service(role.Upgrader), "revision")
		granted := write(t, dir.Credential(role.Observer), 0o600)
		bustest.Must(t, errors.Join(
			os.Mkdir(filepath.Dir(link), 0o750), os.Symlink(write(t, filepath.Join(t.TempDir(), "file"), 0o600), link),
			os.Chmod(filepath.Dir(inOpen), 0o777), os.Chmod(filepath.Dir(link), 0o777),
		))
		if err := statedir.CheckCredential(inOpen); !errors.Is(err, statedir.ErrExposed) {
			t.Errorf("a client would use it: %v", err)
		}
		_, err := mend(dir)
		bustest.Must(t, err)
		for path, want := range map[string]bool{inOpen: ours, link: ours, granted: true} {
			if _, err := os.Lstat(path); (err == nil) != want {
				t.Errorf("%s, ours %v: kept %v, want %v", path, ours, err == nil, want)
			}
		}
	}
}

func TestCopyOfACredentialMayBeReadableButNotWritable(t *testing.T) {
	for mode, want := range map[fs.FileMode]error{0o644: nil, 0o666: statedir.ErrExposed} {
		if err := statedir.CheckCredential(write(t, filepath.Join(t.TempDir(), "nats.json"), mode)); !errors.Is(err, want) {
			t.Errorf("mode %v: %v", mode, err)
		}
	}
}

// Whoever can open the lock can hold it, and so stop every reset.
func TestOthersCannotOpenTheResetLock(t *testing.T) {
	for _, mode := range []fs.FileMode{0o777, 0o755} {
		dir := statedir.Dir(t.TempDir())
		lock := write(t, dir.ResetLock(), mode)
		_, err := dir.Mend()
		bustest.Must(t, err)
		info, err := os.Stat(lock)
		bustest.Must(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("mode %v became %v", mode, info.Mode())
		}
	}
}
