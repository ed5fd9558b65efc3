package worker

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// numa finds the chip's NUMA node by the CPUs that the driver names, or else by its PCI device.
func (p *probe) numa() *int32 {
	cpus := p.ask(call.CPUs, 0).Text
	if refused(p.err) {
		p.err = nil
	}
	if node := nodeWithCPUs(p.d.config.NUMADir, strings.TrimSpace(cpus)); node != nil {
		return node
	}
	at, err := p.optional(call.PCIAddress, 0)
	if err != nil {
		return nil
	}
	// The kernel gives -1 if the firmware does not say, and one without NUMA has no such file.
	return nodeNumber(sysfs(p.d.config.PCIDir, fmt.Sprintf("%04x:%02x:%02x.%x", at[0], at[1], at[2], at[3]), "numa_node"))
}

// nodeWithCPUs returns the node that has just those CPUs. No list matches a node that has only memory.
func nodeWithCPUs(dir, cpus string) *int32 {
	if cpus == "" {
		return nil
	}
	entries, _ := os.ReadDir(dir) // a kernel without NUMA has no such folder
	for _, entry := range entries {
		if number, isNode := strings.CutPrefix(entry.Name(), "node"); isNode && sysfs(dir, entry.Name(), "cpulist") == cpus {
			return nodeNumber(number)
		}
	}
	return nil
}

func nodeNumber(text string) *int32 {
	node, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return nil
	}
	return new(int32(node))
}

// sysfs returns a value of the kernel's, or nothing if it cannot be read.
func sysfs(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(text))
}
