package dcmi

/*
#include "binding.h"

typedef struct {
	uint64_t tokens[3];
	uint32_t group;
	uint8_t rest[36];
} ng_vnpu_base;
NG_SIZE(ng_vnpu_base, 64);
NG_OFFSET(ng_vnpu_base, group, 24);

typedef struct {
	float ai_cores;
	uint8_t rest[92];
} ng_vnpu_compute;
NG_SIZE(ng_vnpu_compute, 96);

typedef struct {
	uint32_t count, ids[32], groups, group_bitmap;
	ng_vnpu_base base;
	ng_vnpu_compute compute;
	uint8_t media[56];
} ng_vnpu_totals;
NG_SIZE(ng_vnpu_totals, 360);
NG_OFFSET(ng_vnpu_totals, ids, 4);
NG_OFFSET(ng_vnpu_totals, base, 144);
NG_OFFSET(ng_vnpu_totals, compute, 208);

typedef struct {
	uint32_t id;
	_Alignas(8) char name[16];
	uint32_t status, in_container, function, function_group;
	uint64_t container;
	ng_vnpu_base base;
	ng_vnpu_compute compute;
	uint8_t media[56];
} ng_vnpu;
NG_SIZE(ng_vnpu, 264);
NG_OFFSET(ng_vnpu, name, 8);
NG_OFFSET(ng_vnpu, in_container, 28);
NG_OFFSET(ng_vnpu, base, 48);

typedef struct {
	uint32_t id, group;
	char name[32];
	uint8_t reserved[64];
} ng_vnpu_order;
NG_SIZE(ng_vnpu_order, 104);
NG_OFFSET(ng_vnpu_order, name, 8);

typedef struct {
	uint32_t id, pci[3], group;
	uint8_t reserved[32];
} ng_vnpu_made;
NG_SIZE(ng_vnpu_made, 52);
NG_OFFSET(ng_vnpu_made, group, 16);

enum { ng_one_vnpu = 0, ng_all_vnpus = 1 };

static int ng_query_vnpus(ng_target t, unsigned sub_command, void *out, unsigned size) {
	enum { main_command = 52 };
	return ((int (*)(int, int, int, unsigned, void *, unsigned *))t.fn)(t.card, t.device, main_command, sub_command, out, &size);
}

static int ng_create_vnpu(ng_target t, ng_vnpu_order *order, ng_vnpu_made *out) {
	return ((int (*)(int, int, ng_vnpu_order *, ng_vnpu_made *))t.fn)(t.card, t.device, order, out);
}

static int ng_destroy_vnpu(ng_target t, unsigned id) { return ((int (*)(int, int, unsigned))t.fn)(t.card, t.device, id); }
*/
import "C"

import (
	"math"
	"slices"
	"unsafe"

	"github.com/npuguard/npuguard/internal/driver/call"
)

func vnpus(r call.Request, t C.ng_target) call.Result {
	switch r.Func {
	case call.VNPU:
		one := C.ng_vnpu{id: C.uint32_t(r.Arg)}
		status := C.ng_query_vnpus(t, C.ng_one_vnpu, unsafe.Pointer(&one), C.sizeof_ng_vnpu)
		result := outcome(status, int64(one.in_container), int64(one.base.group))
		result.Text = text(one.name[:])
		return result
	case call.CreateVNPU:
		return createVNPU(r.Text, t)
	case call.DestroyVNPU:
		if r.Arg < 0 || r.Arg >= call.EveryVNPU {
			return call.Result{Status: call.BadParameter}
		}
		return outcome(C.ng_destroy_vnpu(t, C.uint(r.Arg)))
	default:
		var totals C.ng_vnpu_totals
		status := C.ng_query_vnpus(t, C.ng_all_vnpus, unsafe.Pointer(&totals), C.sizeof_ng_vnpu_totals)
		result := list(status, totals.ids[:], C.int(totals.count), func(id C.uint32_t) int64 { return int64(id) })
		result.Values = slices.Insert(result.Values, 0, count(float64(totals.compute.ai_cores)))
		return result
	}
}

func createVNPU(template string, t C.ng_target) call.Result {
	order, made := C.ng_vnpu_order{id: call.NoValue, group: call.NoValue}, C.ng_vnpu_made{}
	if len(template) >= len(order.name) {
		return call.Result{Status: call.BadParameter}
	}
	for i, b := range []byte(template) {
		order.name[i] = C.char(b)
	}
	status := C.ng_create_vnpu(t, &order, &made)
	return outcome(status, int64(made.id), int64(made.group))
}

// count gives 0 for a float that is no number of things.
func count(f float64) int64 {
	if f >= 0 && f <= math.MaxInt32 && f == math.Trunc(f) {
		return int64(f)
	}
	return 0
}
