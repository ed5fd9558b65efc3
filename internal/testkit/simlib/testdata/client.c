// Calls the functions that npuguard does not bind, on the chip with logic id 0, and prints what they give.
#include <stdint.h>
#include <stdio.h>

struct filter {
	uint64_t flags;
	unsigned code;
	char rest[34];
};

struct event {
	uint64_t kind;
	unsigned code;
	uint16_t logic;
	uint8_t nodes[4], severity, assertion, rest[340];
};

int dcmi_init(void), dcmiv2_init(void);
int dcmi_get_card_id_device_id_from_logicid(int *, int *, unsigned);
int dcmi_get_device_logicid_from_phyid(unsigned, unsigned *), dcmiv2_get_dev_id_by_chip_phy_id(int, unsigned *);
int dcmi_get_device_type(int, int, unsigned *), dcmiv2_get_device_type(int, unsigned *);
int dcmi_get_mainboard_id(int, int, unsigned *), dcmiv2_get_mainboard_id(int, unsigned *);
int dcmi_get_product_type(int, int, char *, int), dcmi_get_npu_work_mode(int, unsigned char *);
int dcmi_get_fault_event(int, int, int, struct filter, struct event *), dcmiv2_get_fault_event(int, int, struct filter, struct event *);
int dcmi_get_device_current_fault_event(int, int, struct event *, int, int *);
int dcmiv2_get_device_current_fault_event(int, struct event *, int, int *);

#define SHOW(call, ...) \
	do { \
		int status = (call); \
		status ? printf("%d", status) : printf(__VA_ARGS__); \
		printf("; "); \
	} while (0)

int main(void) {
	int v2 = dcmi_init() != 0, card = 0, device = 0, count;
	unsigned word;
	unsigned char mode;
	char text[64];
	struct event e;
	struct filter only = {1, 0x80C98009, {0}};
	if (v2 && dcmiv2_init() != 0) {
		return 1;
	}
	SHOW(dcmi_get_card_id_device_id_from_logicid(&card, &device, 0), "at %d/%d", card, device);
	SHOW(v2 ? dcmiv2_get_dev_id_by_chip_phy_id(1, &word) : dcmi_get_device_logicid_from_phyid(1, &word), "logic %u", word);
	SHOW(v2 ? dcmiv2_get_device_type(0, &word) : dcmi_get_device_type(card, device, &word), "type %u", word);
	SHOW(v2 ? dcmiv2_get_mainboard_id(0, &word) : dcmi_get_mainboard_id(card, device, &word), "mainboard %X", word);
	SHOW(dcmi_get_product_type(card, device, text, sizeof text), "%s", text);
	SHOW(dcmi_get_npu_work_mode(card, &mode), "mode %d", mode);
	SHOW(v2 ? dcmiv2_get_device_current_fault_event(0, &e, 1, &count) : dcmi_get_device_current_fault_event(card, device, &e, 1, &count),
	     "%d active %X/%d", count, e.code, e.severity);
	for (int timeout = 0; timeout >= -1; timeout--) {
		SHOW(v2 ? dcmiv2_get_fault_event(0, timeout, only, &e) : dcmi_get_fault_event(card, device, timeout, only, &e),
		     "event %X/%d of %d", e.code, e.assertion, e.logic);
		printf("\n");
		fflush(stdout);
	}
	return 0;
}
