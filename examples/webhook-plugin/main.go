// Webhook-plugin is a remote plugin that posts the start and the end of each reset to a URL.
// It shows a plugin in a program of its own, with the driver. If you only want the posts, use the
// built-in webhook of docs/reference/notices.md, which takes this one's name once it is given a URL.
//
// Run it on the node, and list it in hotResetPluginConfiguration.json:
//
//	{"pluginName": "webhook", "state": "ON", "remote": true, "hooks": ["PreReset", "AfterReset"]}
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/npuguard/npuguard/hook"
	"github.com/npuguard/npuguard/hook/nodedriver"
)

type webhook struct {
	hook.Base
	url string
}

type notice struct {
	Reset   string       `json:"reset"`
	Node    string       `json:"node"`
	Chip    string       `json:"chip"`
	Codes   []string     `json:"codes,omitempty"`
	Outcome hook.Outcome `json:"outcome,omitempty"`
	Error   string       `json:"error,omitempty"`
}

// PreReset posts all the faults that the driver lists now, which the reset will erase.
func (w webhook) PreReset(ctx context.Context, call *hook.Call) error {
	var n notice
	codes, err := call.Driver.Codes(ctx, call.Reset.Faulty.ID)
	if err != nil {
		n.Error = err.Error()
	}
	for _, code := range codes {
		n.Codes = append(n.Codes, code.String())
	}
	return w.post(ctx, call, n)
}

// AfterReset posts the result.
func (w webhook) AfterReset(ctx context.Context, call *hook.Call, result hook.Result) error {
	n := notice{Outcome: result.Outcome}
	if result.Err != nil {
		n.Error = result.Err.Error()
	}
	return w.post(ctx, call, n)
}

func (w webhook) post(ctx context.Context, call *hook.Call, n notice) error {
	n.Reset, n.Node, n.Chip = call.Reset.ID, call.Reset.Node, call.Reset.Faulty.Name
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Traceparent", call.TraceParent) // lets the receiver join the reset's trace
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return errors.Unwrap(err) // without the URL, which may hold a token: errors go on the record
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %s", resp.Status)
	}
	return nil
}

func main() {
	nodedriver.RunIfWorker()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], func() { slog.Info("waiting for resets") })
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "webhook-plugin:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, ready func()) error {
	flags := flag.NewFlagSet("webhook-plugin", flag.ExitOnError)
	url := flags.String("url", "", "where to post")
	stateDir := flags.String("state-dir", "/var/lib/npuguard", "npuguard's state directory")
	dir := flags.String("dir", "/var/lib/npuguard-webhook", "this plugin's own directory")
	simulated := flags.Bool("sim", false, "use the simulated chips")
	_ = flags.Parse(args) // exits on an error
	if *url == "" {
		return errors.New("-url is required")
	}
	driver, err := nodedriver.New(nodedriver.Config{StateDir: *stateDir, Simulated: *simulated})
	if err != nil {
		return err
	}
	return hook.Serve(ctx, webhook{url: *url}, hook.Options{
		Name: "webhook", Credential: filepath.Join(*stateDir, "creds/plugin/nats.json"), Dir: *dir, Driver: driver, Ready: ready,
	})
}
