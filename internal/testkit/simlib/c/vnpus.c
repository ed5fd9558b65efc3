// The simulated libdcmi.so's calls about vNPUs.
#include "libdcmi.h"

int vnpu_totals(struct where at, void *info) {
	struct reply r;
	int status = ask("vnpus", at, 0, &r);
	memset(info, FILLER, 360);
	if (status == 0) {
		PUT(uint32_t, info, 0, r.count - 1);
		for (int i = 1; i < r.count; i++) {
			PUT(uint32_t, info, 4 * i, r.values[i]);
		}
		PUT(float, info, 208, r.values[0]);
	}
	return status;
}

int one_vnpu(struct where at, char *info) {
	int id;
	memcpy(&id, info, sizeof id);
	struct reply r;
	int status = ask("vnpu", at, id, &r);
	memset(info + 4, FILLER, 260);
	if (status == 0) {
		snprintf(info + 8, 16, "%.15s", r.text);
		PUT(uint32_t, info, 28, r.values[0]);
		PUT(uint32_t, info, 48 + 24, r.values[1]);
	}
	return status;
}

// It offers only the form in which the driver chooses the id and the group.
int dcmi_create_vdevice(int card, int device, const char *request, void *result) {
	if (memcmp(request, "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF", 8) != 0 || memchr(request + 8, 0, 32) == NULL || memcmp(request + 40, (char[64]){0}, 64) != 0) {
		return BAD_PARAMETER;
	}
	struct reply r;
	int status = ask_with("create-vnpu", V1, 0, request + 8, &r);
	memset(result, FILLER, 52);
	if (status == 0) {
		PUT(uint32_t, result, 0, r.values[0]);
		PUT(uint32_t, result, 16, r.values[1]);
	}
	return status;
}

int dcmi_set_destroy_vdevice(int card, int device, unsigned id) { return act("destroy-vnpu", V1, (int)id); }
