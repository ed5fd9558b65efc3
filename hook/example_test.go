package hook_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/npuguard/npuguard/hook"
	"github.com/npuguard/npuguard/hook/hooktest"
)

// retry makes a second in-band reset if the first has failed.
type retry struct{ hook.Base }

func (retry) CustomReset(ctx context.Context, call *hook.Call, soFar error) error {
	if soFar == nil {
		return nil
	}
	return call.Driver.WithResetLock(ctx, func() error {
		if err := hook.CheckIdle(ctx, call.Driver, call.Reset.Group); err != nil {
			return fmt.Errorf("%w; not tried again: %w", soFar, err)
		}
		return call.Driver.Reset(ctx, call.Reset.Faulty.ResetTarget, hook.InBand)
	})
}

func ExamplePlugin() {
	chip := hook.Chip{ID: 3, Name: "Ascend910-3", ResetTarget: 3}
	driver := &hooktest.Driver{}
	call := &hook.Call{Env: hook.Env{Driver: driver}, Reset: hook.Reset{Faulty: chip, Group: []hook.Chip{chip}}}
	failure := errors.New("the chip did not boot")

	fmt.Println(retry{}.CustomReset(context.Background(), call, failure), driver.Calls())

	driver.Chips = map[hook.ChipID]hooktest.Chip{3: {Processes: []int{4242}}}
	fmt.Println(retry{}.CustomReset(context.Background(), call, failure))
	// Output:
	// <nil> [Lock Processes 3 Reset 3 in-band Unlock]
	// the chip did not boot; not tried again: Ascend910-3 is in use by process 4242
}

// announce tells of each reset that did not succeed.
type announce struct{ hook.Base }

func (announce) AfterReset(_ context.Context, call *hook.Call, result hook.Result) error {
	if result.Err != nil {
		call.Events = append(call.Events, hook.Event{Reason: "CallTheVendor", Message: call.Reset.Faulty.Name, Warning: true})
	}
	return nil
}

func ExampleServe() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := hook.Serve(ctx, announce{}, hook.Options{
		Name:       "announce",
		Credential: "/var/lib/npuguard/creds/plugin/nats.json",
		Dir:        "/var/lib/announce",
	}); err != nil {
		log.Print(err)
	}
}
