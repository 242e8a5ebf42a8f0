package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/units"
)

func (a *app) throttleCommand() *cobra.Command {
	var clearIdle bool
	cmd := &cobra.Command{
		Use:   "throttle [RATE|none]",
		Short: "Show the cluster's throttles, or change the rate of the running change",
		Long: `With a RATE, change the throttle of the pending change. Its moves go on.
With no argument, list every throttle in the cluster and whether a move needs it.
A throttle that is left behind slows the recovery of lagging replicas.`,
		Example: `  kbal throttle 20MB
  kbal throttle
  kbal throttle --clear`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.run(func(ctx context.Context, s *ops.Session, args []string) error {
			switch {
			case len(args) > 0 && clearIdle:
				return fault.Refuse("--clear takes no rate").WithHint("kbal throttle none lifts the throttle of the running change")
			case len(args) > 0:
				return a.setThrottle(ctx, s, args[0])
			case clearIdle:
				if err := a.announce(ctx, s); err != nil {
					return err
				}
			}
			throttles, err := s.Throttles(ctx, clearIdle)
			if err != nil {
				return err
			}
			return show(a, throttles, render.Throttles)
		}),
	}
	cmd.Flags().BoolVar(&clearIdle, "clear", false, "remove the throttles that no move needs, whoever set them")
	a.fromFlags(cmd)
	a.outputFlag(cmd)
	return cmd
}

func (a *app) setThrottle(ctx context.Context, s *ops.Session, text string) error {
	rate, err := units.ParseRate(text)
	if err != nil {
		return fault.Refuse("%w", err)
	}
	if err := a.announce(ctx, s); err != nil {
		return err
	}
	change, err := s.SetThrottle(ctx, rate)
	if err != nil {
		return err
	}
	return show(a, change, func(p *render.Printer, c executor.Change) {
		p.Line("The throttle of change %d is now %s.", c.ID, rate)
	})
}
