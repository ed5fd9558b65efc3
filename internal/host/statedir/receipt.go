package statedir

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/model/role"
)

// A receipt is the revision of a service's last snapshot, kept outside the bus's files. NATS drops a
// message that fails its checksum without a word, so nothing else tells lost state from a first start.
// It is not synced: after a power cut it may be behind the snapshot, but never ahead of it.

func (d Dir) receipt(r role.Role) string { return filepath.Join(d.Service(r), "revision") }

// WriteReceipt notes that r has saved the given revision.
func (d Dir) WriteReceipt(r role.Role, revision uint64) error {
	f, err := os.OpenFile(d.receipt(r), os.O_WRONLY|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	defer f.Close()
	// In place and of one length, so that a kill never finds the file empty.
	_, err = fmt.Fprintf(f, "%020d\n", revision)
	return err
}

// Receipt returns a revision that r is known to have saved, or 0.
func (d Dir) Receipt(r role.Role) uint64 {
	text, _ := os.ReadFile(d.receipt(r))
	revision, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	return revision
}
