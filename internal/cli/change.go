package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ingest"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/pkg/reassignment"
)

const planFileFlag = "reassignment-json-file"

// takesPlan lets a command take a plan's file, as its argument or by Kafka's flag.
func takesPlan(cmd *cobra.Command) {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().SortFlags = false
	cmd.Flags().String(planFileFlag, "", "the plan's `file`, as Kafka's tool names it")
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"json"}, cobra.ShellCompDirectiveFilterFileExt)
}

// namedPlan returns the plan that the command line names, or nil.
func (a *app) namedPlan(ctx context.Context, cmd *cobra.Command, args []string) (*reassignment.Plan, error) {
	if flag := cmd.Flags().Lookup(planFileFlag); flag.Changed {
		args = append(args, flag.Value.String())
	}
	switch len(args) {
	case 0:
		return nil, nil
	case 1:
		return readArg(ctx, a, args[0], ingest.Plan)
	}
	return nil, fault.Refuse("two plans are named: %s and %s", args[0], args[1]).WithHint("leave out --%s", planFileFlag)
}

// choice is the plan that a command is about.
type choice struct {
	// plan is nil for the pending change.
	plan *reassignment.Plan
	// idle says that the plan is empty, and that the cluster need not be asked.
	idle bool
}

// choosePlan returns the plan that the command line names, or else the pending change, or else the default
// file's. With none of those, the error wraps executor.ErrNothingPending.
func (a *app) choosePlan(ctx context.Context, s *ops.Session, cmd *cobra.Command, args []string) (choice, error) {
	if plan, err := a.namedPlan(ctx, cmd, args); plan != nil || err != nil {
		return choice{plan, isEmpty(plan)}, err
	}
	var unreachable error
	if s.Offline == nil {
		var standing executor.Standing
		if standing, unreachable = s.Standing(ctx); standing.Pending != nil {
			return choice{}, nil
		}
	}
	if _, err := os.Stat(defaultPlanFile); errors.Is(err, fs.ErrNotExist) {
		missing := fault.Refuse("%w, and there is no %s here", executor.ErrNothingPending, defaultPlanFile).
			WithHint("name a plan's file, or make one: kbal plan > %s", defaultPlanFile)
		return choice{}, cmp.Or[error](unreachable, missing)
	}
	plan, err := readArg(ctx, a, defaultPlanFile, ingest.Plan)
	if unreachable != nil && isEmpty(plan) {
		a.err.Warn("kbal cannot tell whether a change is pending: " + unreachable.Error())
		return choice{plan, true}, nil
	}
	return choice{plan: plan}, cmp.Or(err, unreachable)
}

// announce prints the cluster that a command is about to change.
func (a *app) announce(ctx context.Context, s *ops.Session) error {
	if _, err := s.Cluster(ctx); err != nil {
		return err
	}
	address, err := s.Address(ctx)
	if err == nil {
		a.err.Event(s.Clock.Now(), render.Dim(address))
	}
	return err
}

func isEmpty(plan *reassignment.Plan) bool { return plan != nil && len(plan.Partitions) == 0 }
