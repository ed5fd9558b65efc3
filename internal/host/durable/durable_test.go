package durable_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/npuguard/npuguard/internal/host/durable"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := durable.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	if durable.WriteFrom(path, io.MultiReader(strings.NewReader("new"), iotest.ErrReader(io.ErrClosedPipe)), 0o600) == nil {
		t.Error("half a write succeeded")
	}
	text, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(dir); string(text) != "old" || len(files) != 1 {
		t.Errorf("the file holds %q, and the folder %v", text, files)
	}
}
