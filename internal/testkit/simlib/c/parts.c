// The simulated libdcmi.so's calls about a part's identity and wear.
#include <stdlib.h>

#include "libdcmi.h"

#ifndef OLD_DRIVER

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

#endif
