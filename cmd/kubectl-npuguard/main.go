// Command kubectl-npuguard is the plugin "kubectl npuguard". It needs no cgo, and builds for Linux, macOS and Windows.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // the providers that a kubeconfig may name

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/npuguard/npuguard/internal/kubectl"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // the first signal withdraws the orders, and a second ends the program at once
	os.Exit(kubectl.Run(ctx, os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
