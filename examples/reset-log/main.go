// Reset-log prints the time and the result of each reset as a JSON line. With -position it resumes
// where it stopped, so that no reset is missed; if it is killed, its last line may come again.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/npuguard/npuguard/client"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

type line struct {
	Node     string    `json:"node"`
	Reset    string    `json:"reset"`
	Chip     uint32    `json:"chip"`
	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished"`
	Outcome  string    `json:"outcome"`
	Error    string    `json:"error,omitempty"`
}

func main() {
	credential := flag.String("credential", "/var/lib/npuguard/creds/observer/nats.json", "the observer's credential")
	position := flag.String("position", "", "a file in which to remember how far it has read")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *credential, *position, os.Stdout)
	stop()
	if !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "reset-log:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, credential, positionFile string, out io.Writer) error {
	var from client.Position
	saved, err := os.ReadFile(positionFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := from.UnmarshalText(saved); err != nil {
		return fmt.Errorf("%s: %w", positionFile, err)
	}
	c, err := client.Connect(ctx, client.Options{Credential: credential})
	if err != nil {
		return err
	}
	defer c.Close()

	for msg, err := range client.Subscribe[*pb.ResetFinished](ctx, c, from) {
		if err == nil {
			err = json.NewEncoder(out).Encode(lineOf(c.Node(), msg.Body))
		}
		if errors.Is(err, client.ErrGap) {
			slog.Warn("some resets may be missing", "cause", err)
		} else if err != nil {
			return err
		}
		if err := save(positionFile, msg.Position); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func lineOf(node string, r *pb.ResetFinished) line {
	return line{
		Node: node, Reset: r.GetInfo().GetId(), Chip: r.GetInfo().GetChip(),
		Started: time.UnixMilli(r.GetInfo().GetStartedMs()).UTC(), Finished: time.UnixMilli(r.GetFinishedMs()).UTC(),
		Outcome: strings.ToLower(strings.TrimPrefix(r.GetResult().GetOutcome().String(), "OUTCOME_")), Error: r.GetResult().GetError(),
	}
}

func save(file string, p client.Position) error {
	text, err := p.MarshalText()
	if err != nil || file == "" {
		return err
	}
	return renameio.WriteFile(file, text, 0o644)
}
