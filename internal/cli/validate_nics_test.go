package cli

import (
	"strings"
	"testing"
)

func TestValidateKnowsANICMapByItsFields(t *testing.T) {
	if out, _, err := runValidate(`{"npuNics":[{"npuId":3,"nicNames":["eth1","eth0"]}]}`, "-"); err != nil || !strings.Contains(out, "3    eth1 eth0\n") {
		t.Errorf("a good map gave %q, %v", out, err)
	}
	if _, problems, err := runValidate(`{"npuNics":[{"nicNames":["eth0"]}]}`, "-"); err == nil || !strings.Contains(problems, "stdin:1:13: npuId is missing") {
		t.Errorf("a bad map gave %q, %v", problems, err)
	}
}
