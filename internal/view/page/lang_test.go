package page

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/view/catalogue"
)

func TestOnlyTheAddressChoosesTheLanguage(t *testing.T) {
	handler := speaking(http.HandlerFunc(noBus))
	for query, want := range map[string]string{"": "does not answer", "lang=en": "does not answer", "lang=fr": "does not answer", "lang=zh": "无响应"} {
		r, answer := httptest.NewRequest(http.MethodGet, "/ui/data/node?"+query, nil), httptest.NewRecorder()
		r.Header.Set("Accept-Language", "zh-CN")
		if handler.ServeHTTP(answer, r); !strings.Contains(answer.Body.String(), want) {
			t.Errorf("%q: %s", query, answer.Body)
		}
	}
}

func TestAFilterMayBeChinese(t *testing.T) {
	l := catalogue.Chinese()
	for filter, want := range map[string]string{
		"芯片12已隔离":          "chip 12 isolated",
		"复位中 复位":           "resetting reset",
		"不健康，健康":           "unhealthy , healthy",
		"交换芯片 worker-3":    "switches worker-3",
		"无法读取 损耗 重启 人工 失联": "blind worn reboot person silent",
	} {
		if got := inEnglish(l, filter); !slices.Equal(strings.Fields(got), strings.Fields(want)) {
			t.Errorf("%s is read as %q", filter, got)
		}
	}
}
