// The calls about how chips are given out: the multi-die policy, and the CPUs that are near a chip.
#ifndef NPUGUARD_PLACEMENT_H
#define NPUGUARD_PLACEMENT_H

#include "binding.h"

static inline int ng_get_die_policy(ng_target t, unsigned *policy) { return ((int (*)(unsigned *))t.fn)(policy); }

static inline int ng_set_die_policy(ng_target t, unsigned policy) { return ((int (*)(unsigned))t.fn)(policy); }

static inline int ng_get_cpus(ng_target t, char *text, int *length) {
	return t.by_logic ? ((int (*)(int, char *, int *))t.fn)(t.device, text, length)
	                  : ((int (*)(int, int, char *, int *))t.fn)(t.card, t.device, text, length);
}

#endif
