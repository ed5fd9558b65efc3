// A simulated libdcmi.so. It shares no declaration with the binding, and writes every
// structure whole, by byte offset, so that a wrong layout on either side fails a test.
//
// OLD_DRIVER leaves out the symbols that early drivers lack. SOC_NAMES exports the
// out-of-band calls under their deprecated names only, and has the shorter ECC structure.
#include "libdcmi.h"

static int processes(struct where at, void *list, int *count) { return items("processes", at, list, 16, count, 64); }

// utilization knows the two kinds that npuguard asks for: the AI cores and the on-chip memory.
static int utilization(struct where at, int kind, unsigned *percent) {
	return kind == 2 ? word("core-use", at, percent) : kind == 6 ? word("memory-use", at, percent) : BAD_PARAMETER;
}

static int chip_info(struct where at, char *info, size_t size) {
	struct reply r;
	int status = ask("chip-info", at, 0, &r);
	memset(info, FILLER, size);
	memcpy(info + 32, r.text, 32);
	PUT(uint32_t, info, 96, r.values[0]);
	return status;
}

static int board_info(struct where at, void *info) {
	memset(info, FILLER, 16);
	return word("board-id", at, info);
}

static int device_info(struct where at, int main_command, unsigned sub_command, void *info, unsigned *size) {
	if (main_command == 52 && sub_command == 1 && *size == 360) {
		return vnpu_totals(at, info);
	}
	if (main_command == 52 && sub_command == 0 && *size == 264) {
		return one_vnpu(at, info);
	}
	if (main_command != 12 || sub_command != 1 || *size != 48) {
		return BAD_PARAMETER;
	}
	static const int offsets[] = {0, 8, 12, 16, 20, 4};
	struct reply r;
	int status = ask("super-pod", at, 0, &r);
	memset(info, FILLER, 48);
	for (int i = 0; i < 6; i++) {
		PUT(uint32_t, info, offsets[i], r.values[i]);
	}
	return status;
}

int dcmi_init(void) { return act("init", NODE(false), 0); }
int dcmi_get_card_list(int *count, int *ids, int capacity) { return items("list", NODE(false), ids, 4, count, capacity); }
int dcmi_get_device_num_in_card(int card, int *count) { return word("count", (struct where){false, card, 0}, count); }
int dcmi_get_device_logic_id(int *logic, int card, int device) { return word("logic-id", V1, logic); }
int dcmi_get_device_chip_info(int card, int device, void *info) { return chip_info(V1, info, 100); }
int dcmi_get_device_board_info(int card, int device, void *info) { return board_info(V1, info); }
int dcmi_get_device_health(int card, int device, unsigned *health) { return word("health", V1, health); }
int dcmi_get_device_network_health(int card, int device, int *result) { return word("network", V1, result); }
int dcmi_get_device_boot_status(int card, int device, int *status) { return word("boot-status", V1, status); }
int dcmi_get_device_resource_info(int card, int device, void *list, int *count) { return processes(V1, list, count); }
int dcmi_get_device_utilization_rate(int card, int device, int kind, unsigned *percent) { return utilization(V1, kind, percent); }
int dcmi_set_device_reset(int card, int device, int channel) { return act("reset", V1, channel); }

int dcmi_get_device_phyid_from_logicid(unsigned logic, unsigned *physical) {
	return word("physical-id", (struct where){false, 0, (int)logic}, physical);
}

int dcmi_get_device_errorcode_v2(int card, int device, int *count, unsigned *codes, unsigned capacity) {
	return items("codes", V1, codes, 4, count, capacity);
}

int dcmi_get_device_info(int card, int device, int main_command, unsigned sub_command, void *info, unsigned *size) {
	return device_info(V1, main_command, sub_command, info, size);
}

int dcmi_get_device_ip(int card, int device, int port_type, int port, unsigned char *ip, unsigned char *mask) {
	if (port_type != 1 || port != 0) {
		return BAD_PARAMETER;
	}
	int family;
	memcpy(&family, ip + 16, sizeof family);
	struct reply r;
	int status = ask("address", V1, family, &r);
	for (int i = 0; i < 16; i++) {
		ip[i] = (unsigned char)r.values[i];
	}
	memset(mask, FILLER, 20);
	return status;
}

int dcmi_get_device_type(int card, int device, int *type) { return word("device-type", V1, type); }

int dcmi_get_device_logicid_from_phyid(unsigned physical, unsigned *logic) {
	return word("logic-of", (struct where){false, 0, (int)physical}, logic);
}

int dcmi_get_card_id_device_id_from_logicid(int *card, int *device, unsigned logic) {
	struct reply r;
	int status = ask("card-of", (struct where){false, 0, (int)logic}, 0, &r);
	*card = (int)r.values[0];
	*device = (int)r.values[1];
	return status;
}

int dcmi_get_npu_work_mode(int card, unsigned char *mode) {
	struct reply r;
	int status = ask("work-mode", (struct where){false, card, 0}, 0, &r);
	*mode = (unsigned char)r.values[0];
	return status;
}

#ifndef OLD_DRIVER

int dcmi_get_mainboard_id(int card, int device, unsigned *id) { return word("mainboard-id", V1, id); }
int dcmiv2_get_mainboard_id(int dev, unsigned *id) { return word("mainboard-id", V2, id); }
int dcmiv2_get_device_type(int dev, int *type) { return word("device-type", V2, type); }
int dcmiv2_get_dev_id_by_chip_phy_id(int dev, unsigned *logic) { return word("logic-of", V2, logic); }

static int version(bool v2, char *text, unsigned size) {
	if (size < 16) {
		return BAD_PARAMETER;
	}
	struct reply r;
	int status = ask("version", NODE(v2), 0, &r);
	snprintf(text, size, "%s", r.text);
	return status;
}

static int hbm_info(struct where at, void *info) {
	struct reply r;
	int status = ask("memory", at, 0, &r);
	memset(info, FILLER, 32);
	PUT(uint64_t, info, 0, r.values[0]);
	return status;
}

static int pcie_info(struct where at, void *info) {
	struct reply r;
	int status = ask("pci-address", at, 0, &r);
	memset(info, FILLER, 64);
	for (int i = 0; i < 4; i++) {
		PUT(uint32_t, info, 16 + 4 * i, r.values[i]);
	}
	return status;
}

static int cpus(struct where at, char *text, int *length) {
	struct reply r;
	int status = ask("cpus", at, 0, &r);
	memset(text, FILLER, 32);
	*length = snprintf(text, 32, "%.31s", r.text);
	return status;
}

int dcmi_get_affinity_cpu_info_by_device_id(int card, int device, char *text, int *length) { return cpus(V1, text, length); }
int dcmiv2_get_affinity_cpu_info_by_dev_id(int dev, char *text, int *length) { return cpus(V2, text, length); }
int dcmi_get_device_share_enable(int card, int device, int *on) { return word("sharing", V1, on); }
int dcmi_get_multi_die_policy(unsigned *policy) { return word("die-policy", NODE(false), policy); }
int dcmi_set_multi_die_policy(unsigned policy) { return act("set-die-policy", NODE(false), (int)policy); }

int dcmi_get_product_type(int card, int device, char *text, int size) {
	if (size < 32) {
		return BAD_PARAMETER;
	}
	struct reply r;
	int status = ask("product-type", V1, 0, &r);
	memset(text, FILLER, (size_t)size);
	if (status == 0) {
		snprintf(text, (size_t)size, "%s", r.text);
	}
	return status;
}

int dcmi_get_device_hbm_info(int card, int device, void *info) { return hbm_info(V1, info); }
int dcmi_get_device_pcie_info_v2(int card, int device, void *info) { return pcie_info(V1, info); }
int dcmi_get_dcmi_version(char *text, unsigned size) { return version(false, text, size); }
int dcmi_get_device_chip_info_v2(int card, int device, void *info) { return chip_info(V1, info, 132); }
int dcmi_get_netdev_brother_device(int card, int device, int *brother) { return word("brother", V1, brother); }
int dcmi_get_device_outband_channel_state(int card, int device, int *state) { return word("bmc-state", V1, state); }

#ifdef SOC_NAMES
int dcmi_pre_reset_soc(int card, int device) { return act("detach", V1, 0); }
int dcmi_rescan_soc(int card, int device) { return act("rescan", V1, 0); }
#else
int dcmi_set_device_pre_reset(int card, int device) { return act("detach", V1, 0); }
int dcmi_set_device_rescan(int card, int device) { return act("rescan", V1, 0); }
#endif

int dcmiv2_init(void) { return act("init", NODE(true), 0); }
int dcmiv2_get_device_list(int *ids, int *count, int capacity) { return items("list", NODE(true), ids, 4, count, capacity); }
int dcmiv2_get_all_device_count(int *count) { return word("count", NODE(true), count); }
int dcmiv2_get_dcmi_version(char *text, unsigned size) { return version(true, text, size); }
int dcmiv2_get_chip_phy_id_by_dev_id(int dev, unsigned *physical) { return word("physical-id", V2, physical); }
int dcmiv2_get_device_chip_info(int dev, void *info) { return chip_info(V2, info, 132); }
int dcmiv2_get_device_board_info(int dev, void *info) { return board_info(V2, info); }
int dcmiv2_get_device_hbm_info(int dev, void *info) { return hbm_info(V2, info); }
int dcmiv2_get_device_pcie_info(int dev, void *info) { return pcie_info(V2, info); }
int dcmiv2_get_device_health(int dev, unsigned *health) { return word("health", V2, health); }
int dcmiv2_get_device_network_health(int dev, int *result) { return word("network", V2, result); }
int dcmiv2_get_device_boot_status(int dev, int *status) { return word("boot-status", V2, status); }
int dcmiv2_get_device_proc_mem_info(int dev, void *list, int *count) { return processes(V2, list, count); }
int dcmiv2_get_device_outband_channel_state(int dev, int *state) { return word("bmc-state", V2, state); }
int dcmiv2_get_device_utilization_rate(int dev, int kind, unsigned *percent) { return utilization(V2, kind, percent); }
int dcmiv2_reset_device(int dev, int channel) { return act("reset", V2, channel); }
int dcmiv2_pre_reset_device(int dev) { return act("detach", V2, 0); }
int dcmiv2_rescan_device(int dev) { return act("rescan", V2, 0); }

int dcmiv2_get_device_error_code_list(int dev, int *count, unsigned *codes, unsigned capacity) {
	return items("codes", V2, codes, 4, count, capacity);
}

int dcmiv2_get_device_info(int dev, int main_command, unsigned sub_command, void *info, unsigned *size) {
	return device_info(V2, main_command, sub_command, info, size);
}

int dcmiv2_get_urma_device_cnt(int dev, unsigned *count) { return word("urma-devices", V2, count); }

int dcmiv2_get_eid_list_by_urma_dev_index(int dev, unsigned index, unsigned char *list, unsigned *count) {
	if (index >= 32 || *count > 32) {
		return BAD_PARAMETER;
	}
	struct reply r;
	int status = ask("eids", V2, (int)index, &r);
	if (status != 0 || (unsigned)r.count > 2 * *count) {
		return status != 0 ? status : BAD_PARAMETER;
	}
	memset(list, FILLER, 24 * *count);
	for (int i = 0; i < 8 * r.count; i++) {
		list[i / 16 * 24 + i % 16] = (unsigned char)(r.values[i / 8] >> (56 - i % 8 * 8));
	}
	*count = (unsigned)r.count / 2;
	return 0;
}

#endif
