// A simulated libdcmi.so. It shares no declaration with the binding, and writes every
// structure whole, by byte offset, so that a wrong layout on either side fails a test.
//
// OLD_DRIVER leaves out the symbols that early drivers lack. SOC_NAMES exports the
// out-of-band calls under their deprecated names only, and has the shorter ECC structure.
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "link.h"

#define V1 ((struct where){false, card, device})
#define V2 ((struct where){true, 0, dev})
#define NODE(v2) ((struct where){v2, 0, 0})
#define PUT(type, base, offset, value) memcpy((char *)(base) + (offset), &(type){(type)(value)}, sizeof(type))

// FILLER is in every byte that means nothing, so that reading the wrong one shows.
enum { FILLER = 0x5A };

struct filter {
	uint64_t flags;
	unsigned int event_id;
	unsigned char severity, node_type, reserved[32];
};
_Static_assert(sizeof(struct filter) == 48, "the filter is 48 bytes");

typedef void handler_fn(void *event);

static int act(const char *func, struct where at, int arg) {
	struct reply r;
	return ask(func, at, arg, &r);
}

// word serves the calls that give one 4-byte value.
static int word(const char *func, struct where at, void *out) {
	struct reply r;
	int status = ask(func, at, 0, &r);
	PUT(uint32_t, out, 0, status == 0 ? r.values[0] : FILLER);
	return status;
}

// items serves the calls that give a list with a 4-byte value at the start of each item.
static int items(const char *func, struct where at, void *list, size_t item_size, int *count, long capacity) {
	struct reply r;
	int status = ask(func, at, 0, &r);
	if (status != 0 || r.count > capacity) {
		return status != 0 ? status : BAD_PARAMETER;
	}
	memset(list, FILLER, (size_t)r.count * item_size);
	for (int i = 0; i < r.count; i++) {
		PUT(uint32_t, list, (size_t)i * item_size, r.values[i]);
	}
	*count = r.count;
	return 0;
}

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

static int vnpu_totals(struct where at, void *info) {
	struct reply r;
	int status = ask("vnpus", at, 0, &r);
	memset(info, FILLER, 360);
	if (status == 0) {
		PUT(uint32_t, info, 0, r.count - 1);
		for (int i = 1; i < r.count; i++) {
			PUT(uint32_t, info, 4 * i, r.values[i]);
		}
		PUT(float, info, 208, r.values[0]);
	}
	return status;
}

static int one_vnpu(struct where at, char *info) {
	int id;
	memcpy(&id, info, sizeof id);
	struct reply r;
	int status = ask("vnpu", at, id, &r);
	memset(info + 4, FILLER, 260);
	if (status == 0) {
		snprintf(info + 8, 16, "%.15s", r.text);
		PUT(uint32_t, info, 28, r.values[0]);
		PUT(uint32_t, info, 48 + 24, r.values[1]);
	}
	return status;
}

// It offers only the form in which the driver chooses the id and the group.
int dcmi_create_vdevice(int card, int device, const char *request, void *result) {
	if (memcmp(request, "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF", 8) != 0 || memchr(request + 8, 0, 32) == NULL || memcmp(request + 40, (char[64]){0}, 64) != 0) {
		return BAD_PARAMETER;
	}
	struct reply r;
	int status = ask_with("create-vnpu", V1, 0, request + 8, &r);
	memset(result, FILLER, 52);
	if (status == 0) {
		PUT(uint32_t, result, 0, r.values[0]);
		PUT(uint32_t, result, 16, r.values[1]);
	}
	return status;
}

int dcmi_set_destroy_vdevice(int card, int device, unsigned id) { return act("destroy-vnpu", V1, (int)id); }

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

struct subscription {
	FILE *events;
	struct filter filter;
	handler_fn *handler;
};

struct fault {
	unsigned code, logic, severity, assertion;
	unsigned long long millis;
	char text[TEXT_SIZE + 1];
};

enum { EVENT_SIZE = 360 };

static bool read_fault(FILE *events, struct fault *f) {
	char line[128 + TEXT_SIZE];
	f->text[0] = 0;
	return fgets(line, sizeof line, events) != NULL &&
	       sscanf(line, "%u %u %u %u %llu%*1[\t]%256[^\n]", &f->code, &f->logic, &f->severity, &f->assertion, &f->millis, f->text) >= 5;
}

// put_text leaves a text that fills its field with no end.
static void put_text(char *field, const char *text) {
	size_t size = strlen(text) + 1;
	memcpy(field, text, size < TEXT_SIZE ? size : TEXT_SIZE);
}

static bool passes(struct fault f, struct filter filter) {
	return !(filter.flags & 1 && f.code != filter.event_id) && !(filter.flags & 2 && f.severity < filter.severity);
}

static void put_event(char *event, struct fault f) {
	memset(event, FILLER, EVENT_SIZE);
	PUT(int32_t, event, 0, 0);
	PUT(uint32_t, event, 8, f.code);
	PUT(uint16_t, event, 12, f.logic);
	PUT(uint8_t, event, 18, f.severity);
	PUT(uint8_t, event, 19, f.assertion);
	PUT(uint64_t, event, 32, f.millis);
	put_text(event + 40, f.text);
}

static void *deliver(void *arg) {
	struct subscription *s = arg;
	_Alignas(8) char event[EVENT_SIZE];
	for (struct fault f; read_fault(s->events, &f);) {
		if (passes(f, s->filter)) {
			put_event(event, f);
			s->handler(event);
			memset(event, FILLER, sizeof event);
		}
	}
	fclose(s->events);
	free(s);
	return NULL;
}

// subscribe offers the form for all chips only. Unknown flags mean that the filter was passed wrongly.
static int subscribe(bool v2, bool all_chips, struct filter filter, handler_fn *handler) {
	if (!all_chips || filter.flags > 7 || handler == NULL) {
		return BAD_PARAMETER;
	}
	struct reply r;
	int status = ask("subscribe", NODE(v2), 0, &r);
	if (status != 0) {
		return status;
	}
	struct subscription *s = malloc(sizeof *s);
	if (s == NULL) {
		return INTERNAL;
	}
	*s = (struct subscription){follow(r.values[0]), filter, handler};
	pthread_t thread;
	if (s->events == NULL || pthread_create(&thread, NULL, deliver, s) != 0) {
		free(s);
		return INTERNAL;
	}
	return pthread_detach(thread);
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

int dcmi_subscribe_fault_event(int card, int device, struct filter filter, handler_fn *handler) {
	return subscribe(false, card == -1 && device == -1, filter, handler);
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

static long long now_ms(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000LL + t.tv_nsec / 1000000;
}

// fault_event waits for one chip's next event, and discards those of the others. A timeout of -1 is for ever.
static int fault_event(struct where at, int timeout_ms, struct filter filter, void *event) {
	if (timeout_ms < -1 || timeout_ms > 30000 || filter.flags > 7) {
		return BAD_PARAMETER;
	}
	unsigned logic;
	FILE *events;
	int status = word("fault-event", at, &logic);
	if (status != 0 || (status = own_events(&events)) != 0) {
		return status;
	}
	for (long long end = now_ms() + timeout_ms;;) {
		long long left = end - now_ms();
		int ready = poll(&(struct pollfd){.fd = fileno(events), .events = POLLIN}, 1, timeout_ms < 0 ? -1 : left > 0 ? (int)left : 0);
		struct fault f;
		if (ready == 0) {
			return TIMEOUT;
		} else if (ready < 0) {
			continue;
		} else if (!read_fault(events, &f)) {
			return INTERNAL;
		} else if (f.logic == logic && passes(f, filter)) {
			put_event(event, f);
			return 0;
		}
	}
}

int dcmi_get_fault_event(int card, int device, int timeout_ms, struct filter filter, void *event) {
	return fault_event(V1, timeout_ms, filter, event);
}

int dcmiv2_get_fault_event(int dev, int timeout_ms, struct filter filter, void *event) {
	return fault_event(V2, timeout_ms, filter, event);
}

static int active_events(struct where at, char *list, int capacity, int *count) {
	struct reply r;
	int status = ask("active-events", at, 0, &r);
	if (status != 0 || capacity < 1 || capacity > 128) {
		return status != 0 ? status : BAD_PARAMETER;
	}
	*count = r.count < capacity ? r.count : capacity;
	for (int i = 0; i < *count; i++) {
		put_event(list + i * EVENT_SIZE, (struct fault){(unsigned)r.values[i], (unsigned)at.device, (unsigned)(r.values[i] >> 32), 1, 0, ""});
	}
	return 0;
}

int dcmi_get_device_current_fault_event(int card, int device, void *list, int capacity, int *count) {
	return active_events(V1, list, capacity, count);
}

int dcmiv2_get_device_current_fault_event(int dev, void *list, int capacity, int *count) {
	return active_events(V2, list, capacity, count);
}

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

static int die_id(struct where at, int type, void *id) {
	struct reply r;
	int status = ask("die-id", at, type, &r);
	for (int i = 0; i < 5; i++) {
		PUT(uint32_t, id, 4 * i, status == 0 ? r.values[i] : FILLER);
	}
	return status;
}

static int elabel(struct where at, char *label) {
	struct reply r;
	int status = ask("serial", at, 0, &r);
	memset(label, FILLER, 5 * TEXT_SIZE);
	if (status == 0) {
		put_text(label + 1024, r.text);
	}
	return status;
}

#ifdef SOC_NAMES
enum { ECC_SIZE = 28 };
#else
enum { ECC_SIZE = 36 };
#endif

// ecc_info leaves the counts for life alone if there are none, as a 310 does. So it
// insists on zeroed room, and on enough of it for the longer structure.
static int ecc_info(struct where at, int memory, char *info) {
	if (memcmp(info, (char[36]){0}, 36) != 0) {
		return BAD_PARAMETER;
	}
	struct reply r;
	int status = ask("ecc", at, memory, &r);
	if (status != 0) {
		memset(info, FILLER, ECC_SIZE);
		return status;
	}
	PUT(int32_t, info, 0, 1);
	PUT(uint32_t, info, 4, r.values[0]);
	PUT(uint32_t, info, 8, r.values[1]);
	if (r.values[3] != 0) {
		memset(info + 12, FILLER, ECC_SIZE - 12);
		PUT(uint32_t, info, 12, r.values[2]);
		PUT(uint32_t, info, 16, r.values[3]);
		PUT(uint32_t, info, 24, r.values[4]);
	}
	return 0;
}

int dcmi_get_device_die_v2(int card, int device, int type, void *id) { return die_id(V1, type, id); }
int dcmiv2_get_device_die_id(int dev, int type, void *id) { return die_id(V2, type, id); }
int dcmi_get_card_elabel_v2(int card, void *label) { return elabel((struct where){false, card, 0}, label); }
int dcmiv2_get_device_elabel_info(int dev, void *label) { return elabel(V2, label); }
int dcmi_get_device_ecc_info(int card, int device, int memory, void *info) { return ecc_info(V1, memory, info); }
int dcmiv2_get_device_ecc_info(int dev, int memory, void *info) { return ecc_info(V2, memory, info); }

// These would put retired pages back into use.
int dcmi_set_device_clear_ecc_statistics_info(void) { abort(); }
int dcmiv2_clear_device_ecc_stats_info(void) { abort(); }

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

int dcmiv2_subscribe_fault_event(int dev, struct filter filter, handler_fn *handler) {
	return subscribe(true, dev == -1, filter, handler);
}

#endif
