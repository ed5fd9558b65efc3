package allocator

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"time"
)

// socket is the plugin's end. kubelet removes its file at every start, and another plugin may replace it.
type socket struct {
	path     string
	listener *net.UnixListener
	file     fs.FileInfo
}

func listen(path string) (*socket, error) {
	if conn, err := net.DialTimeout("unix", path, time.Second); err == nil {
		conn.Close()
		return nil, fmt.Errorf("another device plugin serves %s: stop it, or use --dry-run beside it", path)
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	file, err := os.Stat(path)
	if err = errors.Join(err, os.Chmod(path, 0o600)); err != nil {
		listener.Close()
		return nil, err
	}
	return &socket{path, listener, file}, nil
}

func (s *socket) ours() bool {
	file, err := os.Stat(s.path)
	return err == nil && os.SameFile(file, s.file)
}
