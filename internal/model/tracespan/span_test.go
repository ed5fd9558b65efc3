package tracespan_test

import (
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/tracespan"
)

func TestOnlyATraceparentIsValid(t *testing.T) {
	const good = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	for _, c := range []tracespan.Context{good, tracespan.Root("a"), tracespan.Root("a").Child("b")} {
		if !c.Valid() || len(c.TraceID()) != 32 {
			t.Errorf("%q is refused", c)
		}
	}
	for _, bad := range []string{"", good[:54], good + "\n", good + "-01", "01" + good[2:], strings.ToUpper(good), strings.Replace(good, "a6a", "axa", 1)} {
		if c := tracespan.Context(bad); c.Valid() || c.TraceID() != "" || c.Child("b") != "" {
			t.Errorf("%q is accepted", bad)
		}
	}
}
