package kubetest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func TestBinariesAreFetchedUntilOneFetchEnds(t *testing.T) {
	// Each stand-in finds where to install after the flag that names it, and fails at first with its files in place.
	const install = `for word; do [ "$flag" = %s ] && dir=$word/bin; flag=$word; done
echo >>"$0.runs"
mkdir -p "$dir" && touch "$dir/etcd" "$dir/kube-apiserver" && chmod +x "$dir"/* && echo "$dir"
[ "$(wc -l <"$0.runs")" -gt 1 ]`
	path := os.Getenv("PATH")
	for tool, flag := range map[string]string{"micromamba": "--prefix", "go": "--bin-dir"} {
		tools := t.TempDir()
		bustest.Must(t, writeExecutables(tools, map[string]string{tool: fmt.Sprintf("#!/bin/sh\nPATH='%s'\n"+install, path, flag)}))
		t.Setenv("PATH", tools)
		t.Setenv("KUBEBUILDER_ASSETS", "")
		t.Setenv("XDG_CACHE_HOME", t.TempDir())
		if _, err := binaries(); err == nil {
			t.Errorf("%s failed unnoticed", tool)
		}
		for range 2 {
			if dir, err := binaries(); err != nil || !complete(dir) {
				t.Errorf("%s gave %q and %v", tool, dir, err)
			}
		}
		if runs, _ := os.ReadFile(filepath.Join(tools, tool+".runs")); len(runs) != 2 {
			t.Errorf("%s ran %d times, want 2", tool, len(runs))
		}
	}
}
