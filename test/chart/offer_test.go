//go:build chart

package chart

import (
	"strings"
	"testing"
)

// wayToOffer is the values of one way, without Volcano's.
type wayToOffer struct {
	name, values, variable string
	volcano                bool
}

func waysToOffer() []wayToOffer {
	return []wayToOffer{
		{"dynamicVnpu", ",dynamicVnpu=true", `NPUGUARD_DYNAMIC_VNPU, value: "true"`, true},
		{"shareCount", ",shareCount=100", `NPUGUARD_SHARE_COUNT, value: "100"`, false},
		{"softShareDir", ",shareCount=100,softShareDir=/share/", `NPUGUARD_SOFT_SHARE_DIR, value: "/share"`, true},
		{"mixedInsert", ",mixedInsert=true", `NPUGUARD_MIXED_INSERT, value: "true"`, false},
		{"allocation=dra", ",allocation=dra", `NPUGUARD_ALLOCATION, value: "dra"`, false},
	}
}

func withVolcano(on bool) string { return map[bool]string{true: ",volcano.enabled=true"}[on] }

func TestEachWayReachesTheDetectorAndTheAllocator(t *testing.T) {
	plain := mustRender(t, enough+",dynamicVnpu=null,shareCount=null,softShareDir=null") // as after --reuse-values
	for _, w := range waysToOffer() {
		name, _, _ := strings.Cut(w.variable, ",")
		if got := strings.Count(mustRender(t, enough+w.values+withVolcano(w.volcano)), w.variable); got != 2 || strings.Contains(plain, name) {
			t.Errorf("%s tells %d services of it, or is on by default", w.name, got)
		}
	}
}

func TestWaysThatClashAreRefusedByName(t *testing.T) {
	refused := func(values string, names ...string) {
		t.Helper()
		out, err := render("1.34.0", enough+values)
		for _, name := range names {
			if err == nil || !strings.Contains(out, name) {
				t.Errorf("%s: want a refusal that names %s, got %v: %.300s", values, name, err, out)
			}
		}
	}
	ways := waysToOffer()
	for i, w := range ways {
		refused(w.values+withVolcano(!w.volcano), w.name, "volcano.enabled")
		for _, other := range ways[:i] {
			if !strings.HasPrefix(w.values, other.values) {
				refused(w.values+other.values+withVolcano(w.volcano), w.name, other.name)
			}
		}
	}
	refused(",volcano.enabled=true,softShareDir=/share", "shareCount=100")
	refused(",volcano.enabled=true,shareCount=100,softShareDir=share", "softShareDir")
	refused(",shareCount=101", "shareCount")
}
