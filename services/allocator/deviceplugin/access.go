package deviceplugin

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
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

// access returns what lets a container use the chips: device nodes, or with no devDir the runtime's variables.
func access(devDir string, kind pb.Product, chips []*pb.Chip) *api.ContainerAllocateResponse {
	numbers := make([]string, len(chips))
	for i, chip := range chips {
		numbers[i] = strconv.Itoa(product.Of(kind).DeviceNumber(npu.ChipID(chip.GetId()), chip.GetLogicId()))
	}
	resp := &api.ContainerAllocateResponse{}
	if devDir == "" {
		resp.Envs = map[string]string{"ASCEND_VISIBLE_DEVICES": strings.Join(numbers, ","), "ASCEND_RUNTIME_OPTIONS": ""}
		if kind == pb.Product_PRODUCT_310B {
			resp.Envs["ASCEND_ALLOW_LINK"] = "True"
		}
		return resp
	}
	nodes := sharedNodes(devDir, kind)
	for _, n := range numbers {
		nodes = append(nodes, "davinci"+n)
	}
	for _, node := range nodes {
		device := &api.DeviceSpec{HostPath: "/dev/" + node, ContainerPath: "/dev/" + node, Permissions: "rw"}
		if node == containerManagerNode {
			device.ContainerPath = "/dev/" + managerNode
		}
		resp.Devices = append(resp.Devices, device)
	}
	return resp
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
