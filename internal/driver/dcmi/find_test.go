package dcmi

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const fileName = string(ChipsFile)

func TestFindTrustsOnlyWhatIsNamedOrRootsAlone(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o777))
	planted := filepath.Join(dir, fileName)
	check(t, os.WriteFile(planted, nil, 0o644))
	t.Setenv("LD_LIBRARY_PATH", dir)

	// A machine with the real driver finds that instead.
	switch path, err := Find(t.Context(), ChipsFile, ""); {
	case path == planted:
		t.Error("a library that anyone could replace was chosen")
	case err != nil && (!errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), planted+" is refused")):
		t.Errorf("the error is %v", err)
	}
	if path, err := Find(t.Context(), ChipsFile, planted); path != planted || err != nil {
		t.Errorf("a named library gave %q, %v", path, err)
	}
	if _, err := Find(t.Context(), ChipsFile, planted+".1"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a named library that is missing gave %v", err)
	}
}

func TestTrustedFollowsLinksToASystemFile(t *testing.T) {
	want, err := filepath.EvalSymlinks("/bin/sh")
	check(t, err)
	if path, err := trusted("/bin/sh"); path != want || err != nil {
		t.Errorf("have %q, %v, want %q", path, err, want)
	}
}

func TestSearchPathKeepsAbsoluteEntriesFirst(t *testing.T) {
	const lib = "/usr/local/Ascend/driver/lib64"
	t.Setenv("LD_LIBRARY_PATH", "/opt/a::relative:"+lib+"/common")
	if have, want := SearchPath(), []string{"/opt/a", lib + "/common", lib, lib + "/driver"}; !slices.Equal(have, want) {
		t.Errorf("have %q, want %q", have, want)
	}
}

func TestInCache(t *testing.T) {
	have := inCache(ChipsFile, "3 libs found in cache `/etc/ld.so.cache'\n"+
		"\tlibdcmi.so.bak (libc6,AArch64) => /a/libdcmi.so.bak\n\tlibdcmi.so (libc6,AArch64) => /b c/libdcmi.so\n")
	if !slices.Equal(have, []string{"/b c/libdcmi.so"}) {
		t.Errorf("have %q", have)
	}
}
