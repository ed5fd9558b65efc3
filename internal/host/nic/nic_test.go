package nic_test

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/host/nic"
)

func TestOnlyTheNamedInterfacesAreRead(t *testing.T) {
	found, err := nic.Addresses([]string{"no-such-nic", "lo"})
	if err != nil || len(found) != 1 || !slices.Contains(found["lo"], netip.MustParseAddr("127.0.0.1")) {
		t.Errorf("got %v, %v", found, err)
	}
}
