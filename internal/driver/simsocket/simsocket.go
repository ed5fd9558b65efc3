// Package simsocket says where the simulator listens, and reaches it there however
// long the path is.
//
// A connection speaks in lines, and its first word says what it is for:
//
//	<func> <v2> <card> <device> <arg> <overlapped>  one process's library calls, each answered by
//	                                                "<status> <n> <n values> <text>", or by "crash"
//	events <subscription>                           "<code> <logic id> <severity> <assertion> <ms>", then a tab and
//	                                                the text if there is one, for ever; for the switches, the values of each event
//	wait                                            a status, and then events, for a thread that subscribes itself
//	control <JSON>                                  one command, answered in JSON
//	power                                           "off" at a reboot, to which the answer is "down"; it ends in the new boot
package simsocket

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
)

// Env names the variable that overrides the socket's path. The simulated libdcmi.so reads it too.
const Env = "NPUGUARD_SIM_SOCKET"

// maxPath is the longest path that fits in a socket address.
const maxPath = 107

// Path returns the socket of the simulator that serves a state directory.
func Path(stateDir string) string {
	if path := os.Getenv(Env); path != "" {
		return path
	}
	return filepath.Join(stateDir, "sim", "sim.sock")
}

// Dial connects to the simulator.
func Dial(path string) (net.Conn, error) {
	conn, err := shortened(path, func(name string) (net.Conn, error) { return net.Dial("unix", name) })
	if err != nil {
		return nil, fmt.Errorf("no simulator answers at %s (start one with `npuguard sim serve`): %w", path, err)
	}
	return conn, nil
}

// Listen makes the socket. The caller removes it.
func Listen(path string) (net.Listener, error) {
	return shortened(path, func(name string) (net.Listener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name})
		if err != nil {
			return nil, fmt.Errorf("listen on %s: %w", path, err)
		}
		listener.SetUnlinkOnClose(false) // a shortened name means something else by then
		return listener, nil
	})
}

// shortened calls use with a name for path that fits, by way of its open directory if need be.
func shortened[T any](path string, use func(name string) (T, error)) (none T, _ error) {
	if len(path) <= maxPath {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}
