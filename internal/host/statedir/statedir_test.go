package statedir_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
)

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "format"), []byte("2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := statedir.Dir(dir).Lock(role.Bus); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v, want a refusal that names the format", err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the directory was changed: %v", entries)
	}
}

func TestSecondCopyIsRefused(t *testing.T) {
	dir := statedir.Dir(t.TempDir())
	unlock, err := dir.Lock(role.Upgrader)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := dir.Lock(role.Upgrader); !errors.Is(err, statedir.ErrLocked) {
		t.Errorf("got %v, want ErrLocked", err)
	}
	unlock()
	if _, err := dir.Lock(role.Upgrader); err != nil {
		t.Errorf("after unlock: %v", err)
	}
}
