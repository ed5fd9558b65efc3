package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/npuguard/npuguard/hook"
)

const (
	// detachedPrefix begins the name of a file that lists a group's cards, from before they are detached
	// until they are rescanned. Each group has its own, as one may be left off the bus while another is reset.
	detachedPrefix = "detached-"
	// powerWait lets the cards come up between the BMC's reset and the rescan.
	powerWait = 3 * time.Second
	// rescanTimeout bounds one rescan, in real time. The hook's own limit does not apply to it.
	rescanTimeout = 30 * time.Second
)

var errNoChannel = errors.New("the BMC cannot be reached; are the IPMI modules loaded?")

// OutbandReset resets an A3 group through the BMC, once, when the in-band reset has failed.
type OutbandReset struct{ hook.Base }

// CustomReset returns after the rescan. It is the resetter that waits for the boot.
func (OutbandReset) CustomReset(ctx context.Context, call *hook.Call, soFar error) error {
	if soFar == nil || call.Reset.Product != hook.ProductA3 {
		return soFar
	}
	if err := call.Driver.WithResetLock(ctx, func() error { return resetOutOfBand(ctx, call) }); err != nil {
		return fmt.Errorf("%w; out-of-band reset: %w", soFar, err)
	}
	return nil
}

func resetOutOfBand(ctx context.Context, call *hook.Call) error {
	d, cards := call.Driver, call.Reset.Cards()
	switch ready, err := d.OutOfBandReady(ctx, call.Reset.Faulty.ID); {
	case err != nil:
		return fmt.Errorf("check the channel: %w", err)
	case !ready:
		return errNoChannel
	}
	marker := filepath.Join(call.StateDir, fmt.Sprint(detachedPrefix, call.Reset.Group[0].CardID, ".json"))
	data, err := json.Marshal(cards)
	if err == nil {
		err = writeSynced(marker, os.O_TRUNC, data)
	}
	if err == nil {
		// Last, so that as little time as can be lies between the check and the detaching.
		err = hook.CheckIdle(ctx, d, call.Reset.Group)
	}
	if err != nil {
		_ = os.Remove(marker) // one that stays is harmless: Recover leaves attached cards alone
		return err
	}

	// The library remembers the brother card from Detach, and rescans it with the first. After a failure
	// that memory may have died with the library's process, so then each card is rescanned.
	err = powerCycle(ctx, call)
	if err == nil && rescan(ctx, call.Env, cards[:1]) == nil {
		_ = os.Remove(marker)
		return nil
	}
	if failed := rescan(ctx, call.Env, cards); failed != nil {
		return errors.Join(err, failed)
	}
	_ = os.Remove(marker)
	return err
}

func powerCycle(ctx context.Context, call *hook.Call) error {
	chip := call.Reset.Faulty
	fmt.Fprintf(call.Output, "detaching card %d\n", chip.CardID)
	if err := call.Driver.Detach(ctx, chip.ID); err != nil {
		return fmt.Errorf("detach: %w", err)
	}
	fmt.Fprintf(call.Output, "resetting card %d through the BMC\n", chip.CardID)
	if err := call.Driver.Reset(ctx, chip.ID, hook.OutOfBand); err != nil {
		return fmt.Errorf("reset: %w", err)
	}
	return call.Clock.Sleep(ctx, powerWait)
}

// rescan goes on after ctx has ended, since nothing else would bring the cards back.
func rescan(ctx context.Context, env hook.Env, cards []hook.Chip) (err error) {
	for _, c := range cards {
		fmt.Fprintf(env.Output, "rescanning card %d\n", c.CardID)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rescanTimeout)
		if failed := env.Driver.Rescan(ctx, c.ID); failed != nil {
			err = errors.Join(err, fmt.Errorf("rescan card %d: %w", c.CardID, failed))
		}
		cancel()
	}
	return err
}

// Recover rescans the cards that a crash or a failed rescan left detached. The hookrunner repeats it until it succeeds.
func (OutbandReset) Recover(ctx context.Context, env hook.Env) error {
	files, err := os.ReadDir(env.StateDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, f := range files {
		if strings.HasPrefix(f.Name(), detachedPrefix) {
			err = errors.Join(err, recoverGroup(ctx, env, filepath.Join(env.StateDir, f.Name())))
		}
	}
	return err
}

func recoverGroup(ctx context.Context, env hook.Env, marker string) error {
	data, err := os.ReadFile(marker)
	if err != nil {
		return err
	}
	var cards, gone []hook.Chip
	if json.Unmarshal(data, &cards) != nil {
		return os.Remove(marker) // the crash came while it was written, so before anything was detached
	}
	return env.Driver.WithResetLock(ctx, func() error {
		for _, c := range cards {
			// A card that answers is back, by a reboot perhaps, and may be running a job by now.
			if _, err := env.Driver.Health(ctx, c.ID); err != nil {
				gone = append(gone, c)
			}
		}
		if err := rescan(ctx, env, gone); err != nil {
			return err
		}
		return os.Remove(marker)
	})
}
