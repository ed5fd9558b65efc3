// The simulated library's line to the simulator, which holds all the state.
#ifndef SIM_LINK_H
#define SIM_LINK_H

#include <stdbool.h>
#include <stdio.h>

#define HIDDEN __attribute__((visibility("hidden")))

enum { BAD_PARAMETER = -8001, INTERNAL = -8005, TIMEOUT = -8006 };

// TEXT_SIZE is that of an event's description, and of each field of a label.
enum { TEXT_SIZE = 256 };

// A chip as a caller named it. The dcmiv2 family has no cards.
struct where {
	bool v2;
	int card, device;
};

#ifndef REPLY_VALUES
#define REPLY_VALUES 128
#endif

struct reply {
	int count;
	long long values[REPLY_VALUES];
	char text[TEXT_SIZE + 1];
};

// ask makes one call and returns its status.
HIDDEN int ask(const char *func, struct where at, int arg, struct reply *reply);

// ask_with is ask for a call that takes a word of text.
HIDDEN int ask_with(const char *func, struct where at, int arg, const char *text, struct reply *reply);

// follow returns the stream of a subscription's events, or NULL.
HIDDEN FILE *follow(long long subscription);

// own_events sets the calling thread's own stream of events, made at its first call, and returns a status.
HIDDEN int own_events(FILE **events);

#endif
