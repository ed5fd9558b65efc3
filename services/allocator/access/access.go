// Package access says what a container needs to use chips: variables, device nodes and mounts. It knows no front.
package access

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The variables that Ascend Docker Runtime reads.
const (
	VisibleDevices = "ASCEND_VISIBLE_DEVICES"
	RuntimeOptions = "ASCEND_RUNTIME_OPTIONS"
)

const (
	// managerNode is the device through which every process reaches the driver.
	managerNode = "davinci_manager"
	// containerManagerNode is the one that a 310B's driver may make for containers, which know it by the usual name.
	containerManagerNode = "davinci_manager_docker"
)

// CheckDevDir fails while containers could not be given the driver's device nodes.
func CheckDevDir(dir string) error {
	if dir == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Join(dir, managerNode)); err != nil {
		return fmt.Errorf("%w (load the driver, or see --dev-dir and --chip-access)", err)
	}
	return nil
}

// Node is a device node, which the container may read and write.
type Node struct{ HostPath, ContainerPath string }

// Mount is a file or folder of the host that the container sees.
type Mount struct {
	HostPath, ContainerPath string
	ReadOnly                bool
}

// Edits are what a container gets.
type Edits struct {
	Variables map[string]string
	Nodes     []Node
	Mounts    []Mount
}

// Set sets variables, in place of any of the same name.
func (e *Edits) Set(variables map[string]string) {
	if e.Variables == nil {
		e.Variables = map[string]string{}
	}
	maps.Copy(e.Variables, variables)
}

// To returns what lets a container use whole chips: device nodes, or with no devDir the runtime's variables.
func To(devDir string, inventory *pb.Inventory, chips []*pb.Chip) Edits {
	e := Common(devDir, inventory)
	numbers := make([]string, len(chips))
	for i, chip := range chips {
		numbers[i] = strconv.Itoa(product.Of(inventory.GetProduct()).DeviceNumber(npu.ChipID(chip.GetId()), chip.GetLogicId()))
	}
	if devDir == "" {
		e.Variables[VisibleDevices] = strings.Join(numbers, ",")
		return e
	}
	for _, n := range numbers {
		e.Nodes = append(e.Nodes, DeviceNode("davinci"+n))
	}
	return e
}

// Common returns what goes with any chip, or part of one. Its variables are never nil.
func Common(devDir string, inventory *pb.Inventory) Edits {
	e := Edits{Variables: map[string]string{}}
	if file := inventory.GetTopologyFile(); file != "" {
		e.Variables["HCCL_TOPO_FILE_PATH"] = file
	}
	if devDir == "" {
		e.Variables[RuntimeOptions] = ""
		if inventory.GetProduct() == pb.Product_PRODUCT_310B {
			e.Variables["ASCEND_ALLOW_LINK"] = "True"
		}
		return e
	}
	for _, name := range sharedNodes(devDir, inventory.GetProduct()) {
		node := DeviceNode(name)
		if name == containerManagerNode {
			node.ContainerPath = "/dev/" + managerNode
		}
		e.Nodes = append(e.Nodes, node)
	}
	return e
}

// DeviceNode returns the node of that name in /dev.
func DeviceNode(name string) Node {
	return Node{HostPath: "/dev/" + name, ContainerPath: "/dev/" + name}
}

// sharedNodes lists the nodes that go with any chip, as far as this driver makes them.
func sharedNodes(devDir string, kind pb.Product) []string {
	nodes, optional := []string{managerNode}, []string{"hisi_hdc", "devmm_svm", "dvpp_cmdlist"}
	present := func(node string) bool {
		_, err := os.Stat(filepath.Join(devDir, node))
		return err == nil
	}
	onChip := []string{"svm0", "ts_aisle", "upgrade", "sys", "vdec", "vpc", "log_drv"}
	switch {
	case kind == pb.Product_PRODUCT_310B:
		if present(containerManagerNode) {
			nodes = []string{containerManagerNode}
		}
		optional = slices.Concat(optional, onChip, []string{"pngd", "venc", "acodec", "ai", "ao", "vo", "hdmi"})
	case kind == pb.Product_PRODUCT_310P && present("xsmem_dev"): // an Atlas 200I SoC
		optional = slices.Concat(optional, []string{"xsmem_dev", "event_sched", "memory_bandwidth", "spi_smbus", "user_config"}, onChip)
	}
	for _, node := range optional {
		if present(node) {
			nodes = append(nodes, node)
		}
	}
	for _, folder := range []string{"uburma", "ummu"} {
		entries, _ := os.ReadDir(filepath.Join(devDir, folder)) // most products have neither
		for _, e := range entries {
			if !e.IsDir() {
				nodes = append(nodes, folder+"/"+e.Name())
			}
		}
	}
	return nodes
}
