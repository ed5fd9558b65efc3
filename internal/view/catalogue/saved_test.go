package catalogue_test

import (
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/view/catalogue"
)

func TestWhatAServiceSavedIsTranslatedAndNothingElse(t *testing.T) {
	zh := catalogue.Chinese()
	for saved, want := range map[string]string{
		"Ascend910-3 has used its budget of 3 in 24h":                          "Ascend910-3 在 24小时内的 3 次复位配额已用完",
		"pod ml/a holds chips 0-1, 3, process 7 holds chip 2, and 4 more":      "Pod ml/a 占用芯片 0-1、3；进程 7 占用芯片 2；另有 4 个",
		"resets are paused by ana: the hub, it is being reset":                 "复位已由 ana 暂停：the hub, it is being reset",
		"it is in maintenance by bo: the fault is gone":                        "bo 正在维护该芯片：the fault is gone",
		"cannot tell whether the group is in use: npu-1 cannot be read: -8005": "无法确定复位组是否被占用：npu-1 无法读取：-8005",
		"the group is still in use after 1h; ml/a: it is still in use":         "1小时后复位组仍被占用；ml/a：它仍在使用中",
		"the upgrader is behind with its work":                                 "upgrader 处理滞后",
		"the firmware holds a lock, 100%d":                                     "the firmware holds a lock, 100%d",
	} {
		if got := zh.Saved(saved); got != want {
			t.Errorf("%q gave %q, want %q", saved, got, want)
		}
	}
	if nested := strings.Repeat("the driver: ", 1000); !strings.HasSuffix(zh.Saved(nested), "the driver: ") {
		t.Error("a text that is built to nest was followed to its end")
	}
}
