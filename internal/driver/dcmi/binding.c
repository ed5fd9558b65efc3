#include "binding.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// ON_CHIP calls t.fn with the chip's address and then the given arguments, whose
// own types make up the prototype.
#define LIST(...) __VA_ARGS__
#define ON_CHIP(t, types, ...) \
	((t).by_logic ? ((int (*)(int, LIST types))(t).fn)((t).device, __VA_ARGS__) \
	              : ((int (*)(int, int, LIST types))(t).fn)((t).card, (t).device, __VA_ARGS__))

void *ng_open(const char *path, char *why, size_t size) {
	void *handle = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
	if (handle == NULL) {
		snprintf(why, size, "%s", dlerror());
	}
	return handle;
}

int ng_init(ng_target t) { return ((int (*)(void))t.fn)(); }

int ng_list(ng_target t, int *ids, int *count, int capacity) {
	int (*list)(int *, int *, int) = t.fn;
	// The two families take the same arguments in opposite orders.
	return t.by_logic ? list(ids, count, capacity) : list(count, ids, capacity);
}

int ng_total(ng_target t, int *count) {
	return t.by_logic ? ((int (*)(int *))t.fn)(count) : ((int (*)(int, int *))t.fn)(t.card, count);
}

int ng_logic_id(ng_target t, int *logic) { return ((int (*)(int *, int, int))t.fn)(logic, t.card, t.device); }

int ng_version(ng_target t, char *text, unsigned size) { return ((int (*)(char *, unsigned))t.fn)(text, size); }

int ng_act(ng_target t) {
	return t.by_logic ? ((int (*)(int))t.fn)(t.device) : ((int (*)(int, int))t.fn)(t.card, t.device);
}

int ng_reset(ng_target t, int channel) { return ON_CHIP(t, (int), channel); }

int ng_get(ng_target t, void *out) { return ON_CHIP(t, (void *), out); }

int ng_get_kind(ng_target t, int kind, void *out) { return ON_CHIP(t, (int, void *), kind, out); }

// The first family is asked about the card, as only it knows whether a chip or the MCU holds the label.
int ng_get_label(ng_target t, ng_label *out) { return ((int (*)(int, ng_label *))t.fn)(t.by_logic ? t.device : t.card, out); }

int ng_codes(ng_target t, int *count, uint32_t *codes, unsigned capacity) {
	return ON_CHIP(t, (int *, uint32_t *, unsigned), count, codes, capacity);
}

int ng_processes(ng_target t, ng_process *list, int *count) { return ON_CHIP(t, (ng_process *, int *), list, count); }

int ng_get_super_pod(ng_target t, ng_super_pod *out) {
	enum { main_command = 12, sub_command = 1 };
	unsigned size = sizeof *out;
	return ON_CHIP(t, (int, unsigned, void *, unsigned *), main_command, sub_command, out, &size);
}

int ng_get_address(ng_target t, ng_address *address) {
	enum { roce = 1, port = 0 };
	ng_address mask = {0};
	return ON_CHIP(t, (int, int, ng_address *, ng_address *), roce, port, address, &mask);
}

// The handler is given no argument of ours, and a process subscribes only once.
static atomic_int report_fd;

// on_event runs on the library's thread. A write this small is never split.
static void on_event(ng_event *event) {
	if (event == NULL || event->kind != 0) {
		return;
	}
	ng_report report = {event->code, event->logic_id, event->severity, event->assertion, 0, {0}};
	report.text_size = strnlen(event->description, sizeof report.text);
	memcpy(report.text, event->description, report.text_size);
	while (write(report_fd, &report, offsetof(ng_report, text) + report.text_size) < 0 && errno == EINTR) {
	}
}

int ng_subscribe(ng_target t, int fd) {
	// By value: amd64 copies the filter to the stack and arm64 passes a pointer to a copy.
	ng_filter everything = {0};
	report_fd = fd;
	t.card = t.device = -1;
	return ON_CHIP(t, (ng_filter, void (*)(ng_event *)), everything, on_event);
}
