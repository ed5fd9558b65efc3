package dcmi

/*
#include "binding.h"

// The library wants room for at least 32 bytes.
typedef struct {
	char text[64];
} ng_product_type;
NG_SIZE(ng_product_type, 64);

static int ng_get_product_type(ng_target t, ng_product_type *out) {
	return ((int (*)(int, int, char *, int))t.fn)(t.card, t.device, out->text, sizeof out->text);
}
*/
import "C"

import "github.com/npuguard/npuguard/internal/driver/call"

func productType(t C.ng_target) call.Result {
	var kind C.ng_product_type
	status := C.ng_get_product_type(t, &kind)
	return call.Result{Status: call.Status(status), Text: text(kind.text[:])}
}
