package dcmi

import (
	"strings"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// symbols returns the names under which a library may export a function, best first.
func symbols(r call.Request) []string {
	// Spaces part the names within a family.
	names := map[call.Func]struct{ v1, v2 string }{
		call.Init:        {"dcmi_init", "dcmiv2_init"},
		call.List:        {"dcmi_get_card_list", "dcmiv2_get_device_list"},
		call.Count:       {"dcmi_get_device_num_in_card", "dcmiv2_get_all_device_count"},
		call.LogicID:     {"dcmi_get_device_logic_id", ""},
		call.PhysicalID:  {"dcmi_get_device_phyid_from_logicid", "dcmiv2_get_chip_phy_id_by_dev_id"},
		call.ChipInfo:    {"dcmi_get_device_chip_info_v2 dcmi_get_device_chip_info", "dcmiv2_get_device_chip_info"},
		call.BoardID:     {"dcmi_get_device_board_info", "dcmiv2_get_device_board_info"},
		call.Memory:      {"dcmi_get_device_hbm_info", "dcmiv2_get_device_hbm_info"},
		call.PCIAddress:  {"dcmi_get_device_pcie_info_v2", "dcmiv2_get_device_pcie_info"},
		call.SuperPod:    {"dcmi_get_device_info", "dcmiv2_get_device_info"},
		call.MainboardID: {"dcmi_get_mainboard_id", "dcmiv2_get_mainboard_id"},
		call.Address:     {"dcmi_get_device_ip", ""},
		call.URMADevices: {"", "dcmiv2_get_urma_device_cnt"},
		call.EIDs:        {"", "dcmiv2_get_eid_list_by_urma_dev_index"},
		call.ProductType: {"dcmi_get_product_type", ""},
		call.Version:     {"dcmi_get_dcmi_version", "dcmiv2_get_dcmi_version"},
		call.DieID:       {"dcmi_get_device_die_v2", "dcmiv2_get_device_die_id"},
		call.Serial:      {"dcmi_get_card_elabel_v2", "dcmiv2_get_device_elabel_info"},
		call.ECC:         {"dcmi_get_device_ecc_info", "dcmiv2_get_device_ecc_info"},
		call.Health:      {"dcmi_get_device_health", "dcmiv2_get_device_health"},
		call.Codes:       {"dcmi_get_device_errorcode_v2", "dcmiv2_get_device_error_code_list"},
		call.Network:     {"dcmi_get_device_network_health", "dcmiv2_get_device_network_health"},
		call.CoreUse:     {"dcmi_get_device_utilization_rate", "dcmiv2_get_device_utilization_rate"},
		call.MemoryUse:   {"dcmi_get_device_utilization_rate", "dcmiv2_get_device_utilization_rate"},
		call.Processes:   {"dcmi_get_device_resource_info", "dcmiv2_get_device_proc_mem_info"},
		call.BootStatus:  {"dcmi_get_device_boot_status", "dcmiv2_get_device_boot_status"},
		call.Brother:     {"dcmi_get_netdev_brother_device", ""},
		call.BMCState:    {"dcmi_get_device_outband_channel_state", "dcmiv2_get_device_outband_channel_state"},
		call.Reset:       {"dcmi_set_device_reset", "dcmiv2_reset_device"},
		call.Detach:      {"dcmi_set_device_pre_reset dcmi_pre_reset_soc", "dcmiv2_pre_reset_device"},
		call.Rescan:      {"dcmi_set_device_rescan dcmi_rescan_soc", "dcmiv2_rescan_device"},
		call.Subscribe:   {"dcmi_subscribe_fault_event", "dcmiv2_subscribe_fault_event"},

		call.VNPUs:       {"dcmi_get_device_info", ""},
		call.VNPU:        {"dcmi_get_device_info", ""},
		call.CreateVNPU:  {"dcmi_create_vdevice", ""},
		call.DestroyVNPU: {"dcmi_set_destroy_vdevice", ""},
		call.Sharing:     {"dcmi_get_device_share_enable", ""},

		call.CPUs:         {"dcmi_get_affinity_cpu_info_by_device_id", "dcmiv2_get_affinity_cpu_info_by_dev_id"},
		call.DiePolicy:    {"dcmi_get_multi_die_policy", ""},
		call.SetDiePolicy: {"dcmi_set_multi_die_policy", ""},
	}[r.Func]
	if r.V2 {
		return strings.Fields(names.v2)
	}
	return strings.Fields(names.v1)
}
