package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/internal/driver/worker"
)

const fixPrivileges = "run as root on the host, or in a container with privileged: true and hostPID: true"

// Process is what the driver's library finds in the process that loads it.
type Process struct {
	UID int
	// Admin is whether it has CAP_SYS_ADMIN, which tells a privileged container from a plain one.
	Admin bool
	// MissingPrograms are those that the library runs, and that are not installed.
	MissingPrograms []string
	// MissingVNPUFiles are those in which the driver keeps and locks its vNPUs, and that are not there.
	MissingVNPUFiles []string
}

// ThisProcess describes the calling process.
func ThisProcess() Process {
	p := Process{UID: os.Geteuid()}
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) == nil {
		p.Admin = sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
	}
	for _, program := range []string{"/bin/sh", "awk", "dmidecode", "find", "grep", "mount", "ps", "systemd-detect-virt"} {
		if _, err := exec.LookPath(program); err != nil {
			p.MissingPrograms = append(p.MissingPrograms, program)
		}
	}
	for _, path := range []string{"/etc/vnpu.cfg", "/run/vnpu_cfg_lock"} {
		if _, err := os.Stat(path); err != nil {
			p.MissingVNPUFiles = append(p.MissingVNPUFiles, path)
		}
	}
	return p
}

func (e *exam) checkPrivileges() {
	const name = "privileges"
	switch {
	case e.Driver.Kind != worker.DCMI:
		e.skip(name, "the simulator needs none")
		return
	case e.Process.UID != 0:
		e.add(name, e.forResets(), fmt.Sprintf("running as user %d: the driver refuses resets, and in a container fault events too", e.Process.UID), fixPrivileges)
	case !e.Process.Admin:
		e.add(name, e.forResets(), "root without CAP_SYS_ADMIN, as in a plain container: the driver hides other containers' processes, "+
			"so a chip in use could look idle", fixPrivileges)
	default:
		e.pass(name, "root, with CAP_SYS_ADMIN")
	}
	if missing := e.Process.MissingPrograms; len(missing) > 0 {
		e.add("programs", Warning, "the library may run programs that are not installed: "+strings.Join(missing, ", "),
			"install them if the inventory or a reset fails")
	} else {
		e.pass("programs", "those that the library runs are installed")
	}
}
