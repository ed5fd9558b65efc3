package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/npuguard/npuguard/internal/model/role"
)

// Only what a mode gives to everyone is judged. An owner or a group is an administrator's grant.
const (
	anyoneReads  fs.FileMode = 0o004
	anyoneWrites fs.FileMode = 0o002
	anyone       fs.FileMode = 0o007
)

// ErrExposed means that any user of the host may have read or changed a credential.
var ErrExposed = errors.New("open to every user")

// Mending is what [Dir.Mend] did, as paths.
type Mending struct {
	Closed  []string // were open to every user
	Removed []string // were credentials or keys of the bus that another user may have read or planted
}

// Mend takes from other users what they should not have, and removes each credential that they could
// reach. It touches only what npuguard keeps here, as the directory may be shared. Call it holding the bus's lock.
func (d Dir) Mend() (Mending, error) {
	return d.mend(func(top fs.FileInfo) []int { return []int{0, os.Geteuid(), owner(top)} })
}

func (d Dir) mend(trusted func(top fs.FileInfo) (users []int)) (Mending, error) {
	if d.firstOpen() == "" {
		return Mending{}, nil
	}
	top, err := os.Stat(string(d))
	if err != nil {
		return Mending{}, err
	}
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return Mending{}, err
	}
	defer root.Close()
	m := mender{root: root, trusted: trusted(top)}
	if replaceable(top) {
		m.chmod(".", top.Mode()&^0o022)
	}
	for _, name := range ownEntries() {
		m.mend(name, top.Mode()&anyoneWrites != 0)
	}
	if open := d.firstOpen(); open != "" {
		return m.done, fmt.Errorf("%s is %w, and npuguard cannot change that: give it to npuguard's user, or choose another --state-dir", open, ErrExposed)
	}
	return m.done, errors.Join(m.failed...)
}

// Guarded lists the folders in which a change may call for [Dir.Mend].
func (d Dir) Guarded() []string {
	folders := []string{string(d), filepath.Join(string(d), credsFolder)}
	for _, r := range role.All() {
		folders = append(folders, filepath.Dir(d.Credential(r)))
	}
	return folders
}

// CheckCredential refuses a credential file that any user could have written, since it says whom to
// believe. In a state directory it also refuses one that anyone can read: the bus's key then lies open too.
func CheckCredential(path string) error {
	exposed := func(path string) error {
		return fmt.Errorf("%s is %w, so the bus cannot be verified; a bus mends that when it starts", path, ErrExposed)
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&anyoneWrites != 0 {
		return exposed(path)
	}
	folder := filepath.Dir(path)
	creds := filepath.Dir(folder)
	if filepath.Base(creds) != credsFolder {
		return nil // a copy
	}
	// Not through a link, which is how Kubernetes mounts a copy from a Secret.
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Mode()&anyoneReads != 0 {
		return exposed(path)
	}
	for _, dir := range []string{folder, creds, filepath.Dir(creds)} {
		if info, err := os.Stat(dir); err == nil && replaceable(info) {
			return exposed(dir)
		}
	}
	return nil
}

// ownEntries names what npuguard keeps at the top of the directory.
func ownEntries() []string {
	names := []string{formatName, credsFolder, "driver", "sim", "run", "hub"}
	for _, r := range role.Services() {
		names = append(names, string(r))
	}
	return names
}

// widest returns the mode that an entry is cut down to, and what it must not give to everyone.
func widest(name string, isDir bool) (mode, forbidden fs.FileMode) {
	top, below, _ := strings.Cut(name, "/")
	public := slices.Contains([]string{formatName, credsFolder, "driver", "sim"}, top)
	switch {
	case isDir && public: // others pass through to a credential that was granted to them
		return 0o755, anyoneWrites
	case isDir && below == "":
		return 0o750, anyone
	case isDir:
		return 0o750, anyoneWrites
	case top == credsFolder, top == "hub", name == resetLockName: // to open a lock is enough to hold it
		return 0o600, anyone
	case top == "sim", top == string(role.Hookrunner): // these may hold programs
		return 0o740, anyoneWrites
	case public:
		return 0o644, anyoneWrites
	}
	return 0o640, anyoneWrites
}

// firstOpen returns a path that needs mending, or "". All else lies behind those that it looks at.
func (d Dir) firstOpen() string {
	if top, err := os.Stat(string(d)); err == nil && replaceable(top) {
		return string(d)
	}
	names := ownEntries()
	for _, pattern := range []string{credsFolder + "/*", credsFolder + "/*/*", "driver/*"} {
		found, _ := fs.Glob(os.DirFS(string(d)), pattern) // fails only for a bad pattern
		names = append(names, found...)
	}
	for _, name := range names {
		path := filepath.Join(string(d), name)
		if info, err := os.Lstat(path); err == nil && open(name, info) {
			return path
		}
	}
	return ""
}

func open(name string, info fs.FileInfo) bool {
	_, forbidden := widest(name, info.IsDir())
	return info.Mode()&fs.ModeSymlink == 0 && info.Mode()&forbidden != 0
}

// replaceable reports whether anyone can swap a directory's entries.
func replaceable(dir fs.FileInfo) bool {
	return dir.Mode()&anyoneWrites != 0 && dir.Mode()&fs.ModeSticky == 0
}

func owner(info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid)
	}
	return -1
}

// mender works through an [os.Root], so that no link leads it out of the directory.
type mender struct {
	root    *os.Root
	trusted []int // user ids
	done    Mending
	failed  []error
}

// mend closes a folder before it looks inside, so that nothing is planted behind its back.
func (m *mender) mend(name string, parentWasOpen bool) {
	info, err := m.root.Lstat(name)
	if !m.ok(err) {
		return
	}
	planted := parentWasOpen && !slices.Contains(m.trusted, owner(info))
	secret := strings.HasPrefix(name+"/", credsFolder+"/")
	switch {
	case secret && (planted || !info.IsDir() && open(name, info)):
		// Never a chmod first: a crash after it would leave a known password looking sound.
		if m.ok(m.root.RemoveAll(name)) {
			m.done.Removed = append(m.done.Removed, filepath.Join(m.root.Name(), name))
		}
		return
	case planted && info.Mode()&fs.ModeSymlink != 0:
		m.ok(m.root.Remove(name))
		return
	case planted:
		m.ok(m.root.Lchown(name, os.Geteuid(), os.Getegid()))
	}
	if open(name, info) {
		mode, _ := widest(name, info.IsDir())
		m.chmod(name, info.Mode()&(mode|fs.ModeSetgid))
	}
	if !info.IsDir() {
		return
	}
	entries, err := fs.ReadDir(m.root.FS(), name)
	if errors.Is(err, fs.ErrPermission) {
		return // a hook may make a folder for another user
	}
	m.ok(err)
	for _, e := range entries {
		m.mend(name+"/"+e.Name(), planted || info.Mode()&anyoneWrites != 0)
	}
}

func (m *mender) chmod(name string, mode fs.FileMode) {
	if m.ok(m.root.Chmod(name, mode)) {
		m.done.Closed = append(m.done.Closed, filepath.Join(m.root.Name(), name))
	}
}

// ok notes an error. An entry that has gone is none, as the services may be at work.
func (m *mender) ok(err error) bool {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.failed = append(m.failed, err)
	}
	return err == nil
}
