package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/cli/serve"
	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

var errNoPatience = errors.New("--timeout must be above 0, such as 2s")

// nodeFlags are the flags of every command that talks to a running node.
type nodeFlags struct {
	dir      *statedir.Dir
	patience *time.Duration
	json     *bool
	target   *hubTarget
}

func bindNodeFlags(cmd *cobra.Command) nodeFlags {
	cmd.GroupID, cmd.ValidArgsFunction = groupOperate, cobra.NoFileCompletions
	flags := cmd.Flags()
	return nodeFlags{
		dir:      option.StateDir(flags),
		patience: flags.Duration("timeout", 2*time.Second, "how long a service may take to answer before it counts as frozen"),
		json:     flags.Bool("json", false, "print JSON"),
		target:   &hubTarget{},
	}
}

// console is where such a command prints.
type console struct {
	nodeFlags
	cmd   *cobra.Command
	out   *term.Printer
	notes *term.Printer // standard error
}

func (f nodeFlags) console(cmd *cobra.Command) console {
	return console{f, cmd, term.NewPrinter(cmd.OutOrStdout()), term.NewPrinter(cmd.ErrOrStderr())}
}

// chooseLang has the command speak the reader's language, if it offers one.
func (c console) chooseLang() (err error) {
	c.out.Lang, err = verb.Lang(c.cmd, *c.json)
	c.notes.Lang = c.out.Lang
	return err
}

func (c console) printJSON(v any) error { return term.JSON(c.cmd.OutOrStdout(), v, "  ") }

// show prints v with --json, and else has tell put it into words.
func (c console) show(v any, tell func(*term.Printer)) error {
	if *c.json {
		return c.printJSON(v)
	}
	tell(c.out)
	return nil
}

// session is one command's connection to its node.
type session struct {
	console
	source nodelink.Node
	conn   *bus.Conn // nil at the hub
	clock  *clock.Clock
	node   *status.Node // as of the start
}

// run connects as r, reads the node's status, and calls work.
func (f nodeFlags) run(cmd *cobra.Command, r role.Role, work func(context.Context, *session) error) (err error) {
	if *f.patience <= 0 {
		return errNoPatience
	}
	s := &session{console: f.console(cmd)}
	if err = s.chooseLang(); err != nil {
		return err
	}
	if s.clock, err = serve.NodeClock(*f.dir); err != nil {
		return err
	}
	leave, err := s.connect(r)
	if err != nil {
		return err
	}
	defer leave()
	if s.node, err = s.source.Status(cmd.Context()); err != nil {
		return err
	}
	return errors.Join(work(cmd.Context(), s), s.out.Err())
}

func (s *session) connect(r role.Role) (leave func(), err error) {
	remote, err := s.target.remote(s.cmd)
	if err != nil {
		return nil, err
	}
	if remote {
		client, err := dialHub(*s.target.access, r)
		s.source = nodelink.Hub{Client: client, Name: s.target.node, Lang: s.out.Lang}
		return client.Close, err
	}
	if s.conn, err = s.dial(s.cmd.Context(), s.out.Lang, r); err != nil && s.target.access != nil && s.target.access.URL != "" {
		err = fmt.Errorf(s.out.T("%w; to go through the hub, add --node NAME or --all"), err)
	}
	s.source = nodelink.Local{Conn: s.conn, Clock: s.clock, Patience: *s.patience, Lang: s.out.Lang}
	return s.conn.Close, err
}

// credential returns the file of the role. Someone may have been given the operator's alone, which reads too.
func (f nodeFlags) credential(r role.Role) string {
	own, operators := f.dir.Credential(r), f.dir.Credential(role.Operator)
	if _, err := bus.ReadCredential(own); errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		if _, err := bus.ReadCredential(operators); err == nil {
			return operators
		}
	}
	return own
}

func (f nodeFlags) dial(ctx context.Context, l words.Lang, r role.Role) (*bus.Conn, error) {
	waiting, cancel := context.WithTimeout(ctx, *f.patience)
	defer cancel()
	var conn *bus.Conn
	done := make(chan error, 1)
	go func() {
		// The client has a limit of its own, which may be shorter than ours.
		for waiting.Err() == nil {
			var err error
			if conn, err = bus.Dial(f.credential(r), slog.New(slog.DiscardHandler)); !errors.Is(err, os.ErrDeadlineExceeded) {
				done <- err
				return
			}
		}
	}()
	select {
	case err := <-done:
		return conn, f.explainDial(l, err)
	case <-waiting.Done():
		return nil, cmp.Or(ctx.Err(), fmt.Errorf(l.T("the bus is frozen: it has not answered in %s (--timeout). Restart npuguard; isolations and the reset budget are kept"), *f.patience))
	}
}

func (f nodeFlags) explainDial(l words.Lang, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf(l.T("%w: run the command with sudo"), err)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf(l.T(`npuguard has not run in %s: name its directory with --state-dir, or start it with "npuguard run"`), *f.dir)
	case errors.Is(err, bus.ErrUnverified):
		return fmt.Errorf(l.T("nothing was sent: %w"), err)
	case errors.Is(err, bus.ErrUnreachable):
		return fmt.Errorf(l.T("the bus is down, so nothing can be read or sent: start npuguard, or read its log (%w)"), err)
	}
	return err
}
