// A simulated liblingqu-dcmi.so. Like libdcmi.c, it shares no declaration with the binding.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "link.h"

#define NODE ((struct where){false, 0, 0})

// FILLER is in every byte that means nothing, so that reading the wrong one shows.
enum { FILLER = 0x5A, EVENT_SIZE = 112, FIELDS = 9, BAD_FILTER = -8015 };

// The stack of the real library's thread is small too.
enum { STACK_SIZE = 128 << 10 };

struct filter {
	unsigned flags, event_type, sub_type;
	unsigned char severity;
	unsigned chip;
};
_Static_assert(sizeof(struct filter) == 20, "the filter is 20 bytes");

typedef void handler_fn(void *event);

static void put_event(char *event, const long long *values) {
	static const struct {
		size_t offset, size;
	} fields[FIELDS] = {{0, 4}, {4, 4}, {8, 2}, {10, 2}, {12, 2}, {14, 2}, {16, 1}, {17, 1}, {32, 8}};
	memset(event, FILLER, EVENT_SIZE);
	for (int i = 0; i < FIELDS; i++) {
		memcpy(event + fields[i].offset, &values[i], fields[i].size); // both machines are little-endian
	}
}

int lq_dcmi_init(void) {
	struct reply r;
	return ask("switch-init", NODE, 0, &r);
}

int lq_dcmi_get_fault_info(unsigned capacity, unsigned *count, char *list) {
	struct reply r;
	int status = ask("switch-list", NODE, (int)capacity, &r);
	*count = status == 0 ? (unsigned)r.count / FIELDS : FILLER;
	for (int i = 0; i < r.count / FIELDS; i++) {
		put_event(list + i * EVENT_SIZE, r.values + i * FIELDS);
	}
	return status;
}

static handler_fn *subscriber;

static void *deliver(void *events) {
	_Alignas(8) char event[EVENT_SIZE];
	long long values[FIELDS];
	for (int i = 0; fscanf(events, "%lld", &values[i]) == 1; i = (i + 1) % FIELDS) {
		if (i == FIELDS - 1) {
			put_event(event, values);
			subscriber(event);
			memset(event, FILLER, sizeof event);
		}
	}
	fclose(events);
	return NULL;
}

// Only the filter that selects everything is offered. Any other means that it was passed wrongly.
int lq_dcmi_subscribe_fault_event(struct filter filter, handler_fn *handler) {
	if (filter.flags || filter.event_type || filter.sub_type || filter.severity || filter.chip || handler == NULL) {
		return BAD_FILTER;
	}
	struct reply r;
	int status = ask("switch-subscribe", NODE, 0, &r);
	if (status != 0) {
		return status;
	}
	subscriber = handler;
	FILE *events = follow(r.values[0]);
	pthread_t thread;
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_SIZE);
	status = events != NULL && pthread_create(&thread, &small, deliver, events) == 0 ? pthread_detach(thread) : INTERNAL;
	pthread_attr_destroy(&small);
	return status;
}
