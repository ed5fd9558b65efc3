// Package scripttest writes shell scripts for tests to run.
package scripttest

import (
	"os"
	"syscall"
	"testing"
)

// Write makes an executable shell script.
func Write(t testing.TB, path, body string) {
	t.Helper()
	WriteFile(t, path, []byte("#!/bin/sh\n"+body+"\n"))
}

// WriteFile makes an executable file.
func WriteFile(t testing.TB, path string, content []byte) {
	t.Helper()
	// A child that another test forks now would hold the file open for writing, and so make it "busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, content, 0o755); err != nil {
		t.Fatal(err)
	}
}
