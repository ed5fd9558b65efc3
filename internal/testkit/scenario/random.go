package scenario

import (
	"errors"
	"flag"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// Random checks a property on the given number of random histories. They are the same
// every time, unless -rapid.seed asks for others, and then -rapid.checks says how many.
func Random(t *testing.T, histories int, property func(*rapid.T)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		set := func(seed string, checks int) {
			if err := errors.Join(flag.Set("rapid.seed", seed), flag.Set("rapid.checks", strconv.Itoa(checks))); err != nil {
				t.Fatal(err)
			}
		}
		set("1", histories)
		defer set("0", histories)
	}
	rapid.Check(t, property)
}
