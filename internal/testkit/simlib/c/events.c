// The simulated libdcmi.so's fault events: by subscription, by waiting, and as a list.
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "libdcmi.h"

struct filter {
	uint64_t flags;
	unsigned int event_id;
	unsigned char severity, node_type, reserved[32];
};
_Static_assert(sizeof(struct filter) == 48, "the filter is 48 bytes");

typedef void handler_fn(void *event);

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

int dcmi_subscribe_fault_event(int card, int device, struct filter filter, handler_fn *handler) {
	return subscribe(false, card == -1 && device == -1, filter, handler);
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

int dcmiv2_subscribe_fault_event(int dev, struct filter filter, handler_fn *handler) {
	return subscribe(true, dev == -1, filter, handler);
}

#endif
