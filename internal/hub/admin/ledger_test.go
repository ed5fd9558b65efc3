package admin

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/hub"
)

func newKeys(t *testing.T) Keys {
	t.Helper()
	k := Keys(t.TempDir())
	must(t, k.Configure(Plan{Servers: []string{"127.0.0.1"}, Ports: DefaultPorts(), StoreDir: string(k)}))
	return k
}

func TestATornRecordCostsNoOther(t *testing.T) {
	t.Parallel()
	k, id := newKeys(t), hub.Identity{Role: hub.NodeRole, Name: "a"}
	_, err := k.Issue(id, 0)
	must(t, err)
	path := k.secret(ledgerFile)
	whole, err := os.ReadFile(path)
	must(t, err)

	for cut := range len(whole) - 1 {
		torn, zeros := whole[:cut], make([]byte, 9)
		for _, text := range [][]byte{slices.Concat(whole, torn), slices.Concat(whole, torn, zeros), slices.Concat(torn, whole), slices.Concat(torn, zeros, whole)} {
			must(t, os.WriteFile(path, text, 0o600))
			if records, err := k.ledger(); err != nil || len(records) != 1 || records[0].Who != id.String() {
				t.Fatalf("%q reads as %v, %v", text, records, err)
			}
		}
	}

	must(t, os.WriteFile(path, slices.Concat(whole, whole[:20]), 0o600))
	for _, want := range []int{1, 0} {
		if count, err := k.Revoke(id, false); count != want || err != nil {
			t.Errorf("revoked %d, %v; want %d", count, err, want)
		}
	}
}

func TestADamagedRecordIsNotPassedOver(t *testing.T) {
	t.Parallel()
	k, id := newKeys(t), hub.Identity{Role: hub.NodeRole, Name: "a"}
	_, err := k.Issue(id, 0)
	must(t, err)
	_, err = k.Revoke(id, false)
	must(t, err)
	text, err := os.ReadFile(k.secret(ledgerFile))
	must(t, err)
	must(t, os.WriteFile(k.secret(ledgerFile), bytes.Replace(text, []byte("true"), []byte("t#ue"), 1), 0o600))
	if err := k.Bar(nil); err == nil || !strings.Contains(err.Error(), "line 2 of") {
		t.Errorf("the accounts were written without a revocation: %v", err)
	}
}

// must stands in for that of package bustest, which imports this one.
func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
