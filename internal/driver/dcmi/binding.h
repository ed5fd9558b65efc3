// The parts of libdcmi's ABI that npuguard uses, and a way for Go to call each shape of function.
#ifndef NPUGUARD_BINDING_H
#define NPUGUARD_BINDING_H

#include <stddef.h>
#include <stdint.h>

#define NG_SIZE(type, size) _Static_assert(sizeof(type) == (size), "size of " #type)
#define NG_OFFSET(type, field, at) _Static_assert(offsetof(type, field) == (at), "offset of " #type "." #field)

// The older call fills the first 100 bytes of this.
typedef struct {
	char kind[32], name[32], version[32];
	uint32_t ai_cores;
	char npu_model[32];
} ng_chip_info;
NG_SIZE(ng_chip_info, 132);
NG_OFFSET(ng_chip_info, name, 32);
NG_OFFSET(ng_chip_info, ai_cores, 96);

typedef struct {
	uint32_t board, pcb, bom, slot;
} ng_board_info;
NG_SIZE(ng_board_info, 16);

typedef struct {
	uint64_t size_mib;
	uint32_t frequency;
	uint64_t used_mib;
	int32_t temperature;
	uint32_t load;
} ng_memory;
NG_SIZE(ng_memory, 32);

typedef struct {
	uint32_t vendor_ids[4], domain, bus, device, function;
	uint8_t reserved[32];
} ng_pci;
NG_SIZE(ng_pci, 64);
NG_OFFSET(ng_pci, domain, 16);

typedef struct {
	uint32_t words[5];
} ng_die;
NG_SIZE(ng_die, 20);

typedef struct {
	char product[256], model[256], maker[256], date[256], serial[256];
} ng_label;
NG_SIZE(ng_label, 1280);
NG_OFFSET(ng_label, serial, 1024);

// Drivers write 12, 28 or 36 bytes of this, so it must be passed zeroed.
typedef struct {
	int32_t enabled;
	uint32_t single_bit, multi_bit, total_single_bit, total_multi_bit, single_bit_pages, multi_bit_pages, spare[9];
} ng_ecc;
NG_SIZE(ng_ecc, 64);
NG_OFFSET(ng_ecc, total_single_bit, 12);
NG_OFFSET(ng_ecc, multi_bit_pages, 24);

typedef struct {
	uint32_t device, size, pod, server, rack, kind, reserved[6];
} ng_super_pod;
NG_SIZE(ng_super_pod, 48);
NG_OFFSET(ng_super_pod, kind, 20);

typedef struct {
	uint8_t bytes[16];
	int32_t family;
} ng_address;
NG_SIZE(ng_address, 20);

typedef struct {
	int32_t pid;
	uint64_t memory;
} ng_process;
NG_SIZE(ng_process, 16);

typedef struct {
	uint64_t flags;
	uint32_t code;
	uint8_t severity, node_type, reserved[32];
} ng_filter;
NG_SIZE(ng_filter, 48);

typedef struct {
	int32_t kind;
	_Alignas(8) uint32_t code;
	uint16_t logic_id;
	uint8_t nodes[4], severity, assertion;
	int32_t serials[2];
	uint64_t raised_ms;
	char description[256], extra[32], reserved[32];
} ng_event;
NG_SIZE(ng_event, 360);
NG_OFFSET(ng_event, code, 8);
NG_OFFSET(ng_event, logic_id, 12);
NG_OFFSET(ng_event, severity, 18);
NG_OFFSET(ng_event, assertion, 19);
NG_OFFSET(ng_event, raised_ms, 32);
NG_OFFSET(ng_event, description, 40);

// What the event handler writes to Go, up to the end of the text: a call.Event as it is encoded.
typedef struct {
	uint32_t code;
	uint16_t logic_id;
	uint8_t severity, assertion;
	uint16_t text_size;
	char text[256];
} ng_report;
NG_OFFSET(ng_report, text_size, 8);
NG_OFFSET(ng_report, text, 10);

// A function of the library, and the chip to call it on. With by_logic set, the
// function takes the device alone; otherwise the card and the device.
typedef struct {
	void *fn;
	int by_logic, card, device;
} ng_target;

// ng_open returns NULL and fills why on failure. dlerror is per thread, so Go cannot ask afterwards.
void *ng_open(const char *path, char *why, size_t size);

int ng_init(ng_target t);
int ng_list(ng_target t, int *ids, int *count, int capacity);
int ng_total(ng_target t, int *count);
int ng_logic_id(ng_target t, int *logic);
int ng_version(ng_target t, char *text, unsigned size);
int ng_act(ng_target t);
int ng_reset(ng_target t, int channel);
int ng_get(ng_target t, void *out);
int ng_get_kind(ng_target t, int kind, void *out);
int ng_get_label(ng_target t, ng_label *out);
int ng_codes(ng_target t, int *count, uint32_t *codes, unsigned capacity);
int ng_processes(ng_target t, ng_process *list, int *count);
int ng_get_super_pod(ng_target t, ng_super_pod *out);
int ng_get_address(ng_target t, ng_address *address);
// ng_subscribe has each event of every chip written to fd as an ng_report.
int ng_subscribe(ng_target t, int fd);

#endif
