package dcmi

import "github.com/npuguard/npuguard/internal/driver/call"

// symbols returns the names under which a library may export a function, best first.
func symbols(r call.Request) []string {
	if r.V2 {
		return map[call.Func][]string{
			call.Init:        {"dcmiv2_init"},
			call.List:        {"dcmiv2_get_device_list"},
			call.Count:       {"dcmiv2_get_all_device_count"},
			call.PhysicalID:  {"dcmiv2_get_chip_phy_id_by_dev_id"},
			call.ChipInfo:    {"dcmiv2_get_device_chip_info"},
			call.BoardID:     {"dcmiv2_get_device_board_info"},
			call.MainboardID: {"dcmiv2_get_mainboard_id"},
			call.Memory:      {"dcmiv2_get_device_hbm_info"},
			call.PCIAddress:  {"dcmiv2_get_device_pcie_info"},
			call.SuperPod:    {"dcmiv2_get_device_info"},
			call.Version:     {"dcmiv2_get_dcmi_version"},
			call.Health:      {"dcmiv2_get_device_health"},
			call.Codes:       {"dcmiv2_get_device_error_code_list"},
			call.Network:     {"dcmiv2_get_device_network_health"},
			call.Processes:   {"dcmiv2_get_device_proc_mem_info"},
			call.BootStatus:  {"dcmiv2_get_device_boot_status"},
			call.BMCState:    {"dcmiv2_get_device_outband_channel_state"},
			call.Reset:       {"dcmiv2_reset_device"},
			call.Detach:      {"dcmiv2_pre_reset_device"},
			call.Rescan:      {"dcmiv2_rescan_device"},
			call.Subscribe:   {"dcmiv2_subscribe_fault_event"},
		}[r.Func]
	}
	return map[call.Func][]string{
		call.Init:        {"dcmi_init"},
		call.List:        {"dcmi_get_card_list"},
		call.Count:       {"dcmi_get_device_num_in_card"},
		call.LogicID:     {"dcmi_get_device_logic_id"},
		call.PhysicalID:  {"dcmi_get_device_phyid_from_logicid"},
		call.ChipInfo:    {"dcmi_get_device_chip_info_v2", "dcmi_get_device_chip_info"},
		call.BoardID:     {"dcmi_get_device_board_info"},
		call.Memory:      {"dcmi_get_device_hbm_info"},
		call.PCIAddress:  {"dcmi_get_device_pcie_info_v2"},
		call.SuperPod:    {"dcmi_get_device_info"},
		call.MainboardID: {"dcmi_get_mainboard_id"},
		call.VNPUs:       {"dcmi_get_device_info"},
		call.Address:     {"dcmi_get_device_ip"},
		call.Version:     {"dcmi_get_dcmi_version"},
		call.Health:      {"dcmi_get_device_health"},
		call.Codes:       {"dcmi_get_device_errorcode_v2"},
		call.Network:     {"dcmi_get_device_network_health"},
		call.Processes:   {"dcmi_get_device_resource_info"},
		call.BootStatus:  {"dcmi_get_device_boot_status"},
		call.Brother:     {"dcmi_get_netdev_brother_device"},
		call.BMCState:    {"dcmi_get_device_outband_channel_state"},
		call.Reset:       {"dcmi_set_device_reset"},
		call.Detach:      {"dcmi_set_device_pre_reset", "dcmi_pre_reset_soc"},
		call.Rescan:      {"dcmi_set_device_rescan", "dcmi_rescan_soc"},
		call.Subscribe:   {"dcmi_subscribe_fault_event"},
	}[r.Func]
}
