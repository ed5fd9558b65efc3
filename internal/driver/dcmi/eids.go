package dcmi

/*
#include "binding.h"

typedef struct {
	_Alignas(8) uint8_t eid[16];
	uint32_t index;
} ng_eid_entry;
NG_SIZE(ng_eid_entry, 24);
NG_OFFSET(ng_eid_entry, index, 16);
_Static_assert(_Alignof(ng_eid_entry) == 8, "alignment of ng_eid_entry");

static int ng_eids(ng_target t, unsigned device, ng_eid_entry *list, unsigned *count) {
	return ((int (*)(int, unsigned, ng_eid_entry *, unsigned *))t.fn)(t.device, device, list, count);
}
*/
import "C"

import (
	"encoding/binary"
	"unsafe"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// maxEIDs is the room that the library is told of. It refuses more.
const maxEIDs = 32

func eids(r call.Request, t C.ng_target) call.Result {
	var entries [maxEIDs]C.ng_eid_entry
	count := C.uint(maxEIDs)
	result := outcome(C.ng_eids(t, C.uint(r.Arg), &entries[0], &count))
	if result.Status != call.OK {
		return result
	}
	if count > maxEIDs {
		return call.Result{Status: call.Internal}
	}
	for _, entry := range entries[:count] {
		eid := C.GoBytes(unsafe.Pointer(&entry.eid[0]), C.int(len(entry.eid)))
		result.Values = append(result.Values, int64(binary.BigEndian.Uint64(eid)), int64(binary.BigEndian.Uint64(eid[8:])))
	}
	return result
}
