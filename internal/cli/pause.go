package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/units"
)

func (a *app) pauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pause [DURATION]",
		Short: "Let no new move start",
		Long: `Let no new move start, by kbal execute or kbal auto, for a while or until
kbal resume. Moves in flight finish; to slow those, use kbal throttle.`,
		Example: `  kbal pause
  kbal pause 2h`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.run(func(ctx context.Context, s *ops.Session, args []string) (err error) {
			var length time.Duration
			until := "until kbal resume"
			if len(args) > 0 {
				if length, err = time.ParseDuration(args[0]); err != nil || length <= 0 {
					return fault.Refuse("%q is not a length of time", args[0]).WithHint("write it as 90s, 45m or 2h")
				}
				until = "for " + units.Span(length)
			}
			if err := a.announce(ctx, s); err != nil {
				return err
			}
			if err := s.Pause(ctx, length); err != nil {
				return err
			}
			a.err.Line("Paused %s: no new move starts, and those in flight finish.", until)
			return nil
		}),
	}
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "resume",
		Short:   "End a pause",
		Long:    `End a pause, and the hour in which kbal auto moves nothing after a cancel.`,
		Example: `  kbal resume`,
		Args:    cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
			if err := a.announce(ctx, s); err != nil {
				return err
			}
			if err := s.Resume(ctx); err != nil {
				return err
			}
			a.err.Line("Moves may start again.")
			standing, err := s.Standing(ctx)
			if c := standing.Pending; c != nil {
				a.err.Line("Change %d is %s; if no kbal is running it, kbal execute carries it on.", c.ID, c.State)
			}
			return err
		}),
	}
}
