// What the files of the simulated libdcmi.so share.
#ifndef SIM_LIBDCMI_H
#define SIM_LIBDCMI_H

#include <stdint.h>
#include <string.h>

#include "link.h"

#define V1 ((struct where){false, card, device})
#define V2 ((struct where){true, 0, dev})
#define NODE(v2) ((struct where){v2, 0, 0})
#define PUT(type, base, offset, value) memcpy((char *)(base) + (offset), &(type){(type)(value)}, sizeof(type))

// FILLER is in every byte that means nothing, so that reading the wrong one shows.
enum { FILLER = 0x5A };

static inline int act(const char *func, struct where at, int arg) {
	struct reply r;
	return ask(func, at, arg, &r);
}

// word serves the calls that give one 4-byte value.
static inline int word(const char *func, struct where at, void *out) {
	struct reply r;
	int status = ask(func, at, 0, &r);
	PUT(uint32_t, out, 0, status == 0 ? r.values[0] : FILLER);
	return status;
}

// items serves the calls that give a list with a 4-byte value at the start of each item.
static inline int items(const char *func, struct where at, void *list, size_t item_size, int *count, long capacity) {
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

// put_text leaves a text that fills its field with no end.
static inline void put_text(char *field, const char *text) {
	size_t size = strlen(text) + 1;
	memcpy(field, text, size < TEXT_SIZE ? size : TEXT_SIZE);
}

// These two serve the vNPUs' forms of the call for a device's information.
HIDDEN int vnpu_totals(struct where at, void *info);
HIDDEN int one_vnpu(struct where at, char *info);

#endif
