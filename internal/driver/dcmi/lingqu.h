// The parts of liblingqu-dcmi's ABI that npuguard uses.
#ifndef NPUGUARD_LINGQU_H
#define NPUGUARD_LINGQU_H

#include "binding.h"

typedef struct {
	uint32_t flags, event_type, sub_type;
	uint8_t severity;
	uint32_t chip;
} ng_switch_filter;
NG_SIZE(ng_switch_filter, 20);
NG_OFFSET(ng_switch_filter, severity, 12);
NG_OFFSET(ng_switch_filter, chip, 16);

typedef struct {
	uint32_t event_type, sub_type;
	uint16_t peer_kind, peer_id, chip, port;
	uint8_t severity, assertion, reserved[6];
	uint32_t serials[2];
	uint64_t raised_ms;
	char parameters[40], text[32];
} ng_switch_event;
NG_SIZE(ng_switch_event, 112);
_Static_assert(_Alignof(ng_switch_event) == 8, "alignment of ng_switch_event");
NG_OFFSET(ng_switch_event, sub_type, 4);
NG_OFFSET(ng_switch_event, peer_kind, 8);
NG_OFFSET(ng_switch_event, peer_id, 10);
NG_OFFSET(ng_switch_event, chip, 12);
NG_OFFSET(ng_switch_event, port, 14);
NG_OFFSET(ng_switch_event, severity, 16);
NG_OFFSET(ng_switch_event, assertion, 17);
NG_OFFSET(ng_switch_event, serials, 24);
NG_OFFSET(ng_switch_event, raised_ms, 32);
NG_OFFSET(ng_switch_event, parameters, 40);
NG_OFFSET(ng_switch_event, text, 80);

int ng_switch_list(void *fn, unsigned capacity, unsigned *count, ng_switch_event *list);
// ng_switch_subscribe has each event written to fd whole.
int ng_switch_subscribe(void *fn, int fd);

#endif
