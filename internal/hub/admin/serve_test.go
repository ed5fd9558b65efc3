package admin

import (
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

func TestEveryWriteIsSyncedBeforeItsAcknowledgement(t *testing.T) {
	t.Parallel()
	config := newKeys(t).ServerConfig(0)
	if stock, err := server.ProcessConfigFile(config); err != nil || !stock.SyncAlways {
		t.Fatalf("a stock server would not sync each write: %v", err)
	}

	// The server is upgraded first, and its file later.
	text, err := os.ReadFile(config)
	must(t, err)
	must(t, os.WriteFile(config, []byte(strings.NewReplacer(", sync_interval: always", "", "no_sublist_cache: true", "").Replace(string(text))), 0o600))
	running, err := serverOptions(config)
	if err != nil || !running.SyncAlways {
		t.Fatalf("with an earlier release's file the server would not sync each write: %v", err)
	}
	must(t, os.WriteFile(config, text, 0o600))
	renewed, err := serverOptions(config)
	must(t, err)
	if err := server.CheckReload(running, renewed); err != nil {
		t.Errorf("the renewed file, and the revocations in it, would need a restart: %v", err)
	}
}
