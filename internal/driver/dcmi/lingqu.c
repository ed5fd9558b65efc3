#include "lingqu.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

int ng_switch_list(void *fn, unsigned capacity, unsigned *count, ng_switch_event *list) {
	return ((int (*)(unsigned, unsigned *, ng_switch_event *))fn)(capacity, count, list);
}

// The handler is given no argument of ours, and a process subscribes only once.
static atomic_int event_fd;

// on_event runs on the library's thread, whose stack is too small for Go, and whose buffer is
// used again after the call. A write this small is never split.
static void on_event(ng_switch_event *event) {
	while (event != NULL && write(event_fd, event, sizeof *event) < 0 && errno == EINTR) {
	}
}

int ng_switch_subscribe(void *fn, int fd) {
	// By value: amd64 copies the filter to the stack and arm64 passes a pointer to a copy.
	ng_switch_filter everything = {0};
	event_fd = fd;
	return ((int (*)(ng_switch_filter, void (*)(ng_switch_event *)))fn)(everything, on_event);
}
