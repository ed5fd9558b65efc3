package dcmi

/*
#include "placement.h"
*/
import "C"

import "github.com/npuguard/npuguard/internal/driver/call"

// maxCPUList is far more than the documented 32 bytes, as the call takes no capacity.
const maxCPUList = 4096

// placement makes the calls about how chips are given out.
func placement(r call.Request, t C.ng_target) call.Result {
	switch r.Func {
	case call.SetDiePolicy:
		return outcome(C.ng_set_die_policy(t, C.uint(r.Arg)))
	case call.DiePolicy:
		var policy C.uint
		status := C.ng_get_die_policy(t, &policy)
		return outcome(status, int64(policy))
	default:
		var cpus [maxCPUList]C.char
		var length C.int
		status := C.ng_get_cpus(t, &cpus[0], &length)
		return call.Result{Status: call.Status(status), Text: text(cpus[:])}
	}
}
