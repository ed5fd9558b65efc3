package catalogue_test

import (
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/view/catalogue"
)

func TestTheFlagWinsOverTheLocale(t *testing.T) {
	for _, c := range []struct{ flag, all, lang, want string }{
		{"", "", "", "in 3h 12m"},
		{"", "", "zh_CN.UTF-8", "3小时 12分钟后"},
		{"", "", "zh_TW.utf8", "3小时 12分钟后"},
		{"", "", "zh", "3小时 12分钟后"},
		{"", "", "zh_CN.GBK", "in 3h 12m"},
		{"", "C", "zh_CN.UTF-8", "in 3h 12m"},
		{"en", "", "zh_CN.UTF-8", "in 3h 12m"},
		{"zh", "C", "", "3小时 12分钟后"},
	} {
		t.Setenv("LC_ALL", c.all)
		t.Setenv("LC_MESSAGES", "")
		t.Setenv("LANG", c.lang)
		l, err := catalogue.Choose(c.flag)
		if got := l.Relative(time.Unix(192*60, 0), time.Unix(0, 0)); err != nil || got != c.want {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
	if _, err := catalogue.Choose("fr"); err == nil {
		t.Error("a language that we lack was taken")
	}
}
