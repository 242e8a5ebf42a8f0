package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ingest"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/textfile"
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

// chosenPlan is the plan that a command works on. The zero value stands for the pending change.
type chosenPlan struct {
	plan *reassignment.Plan
	// file names where the plan was read from.
	file string
	// idle says that the plan is empty, and that the cluster need not be asked.
	idle bool
	// unreachable says that it has been asked, and did not answer.
	unreachable bool
}

func readPlan(ctx context.Context, a *app, path string) (chosenPlan, error) {
	plan, err := readArg(ctx, a, path, ingest.Plan)
	return chosenPlan{plan: plan, file: textfile.Name(path), idle: isEmpty(plan)}, err
}

// namedPlan returns the plan that the command line names, if it names one.
func namedPlan(ctx context.Context, a *app, cmd *cobra.Command, args []string) (chosenPlan, error) {
	if flag := cmd.Flags().Lookup(planFileFlag); flag.Changed {
		args = append(args, flag.Value.String())
	}
	switch len(args) {
	case 0:
		return chosenPlan{}, nil
	case 1:
		return readPlan(ctx, a, args[0])
	}
	return chosenPlan{}, fault.Refuse("two plans are named: %s and %s", args[0], args[1]).
		WithHint("leave out --%s", planFileFlag)
}

// choosePlan returns the plan that the command line names, or else the pending change, or else the default file's
// plan. With none of those, the error wraps executor.ErrNothingPending.
func choosePlan(ctx context.Context, a *app, s *ops.Session, cmd *cobra.Command, args []string) (chosenPlan, error) {
	if named, err := namedPlan(ctx, a, cmd, args); named.plan != nil || err != nil {
		return named, err
	}
	var unreachable error
	if s.Offline == nil {
		var standing executor.Standing
		if standing, unreachable = s.Standing(ctx); standing.Pending != nil {
			return chosenPlan{}, nil
		}
	}
	if _, err := os.Stat(defaultPlanFile); errors.Is(err, fs.ErrNotExist) {
		missing := fault.Refuse("%w, and there is no %s here", executor.ErrNothingPending, defaultPlanFile).
			WithHint("name a plan's file, or make one: kbal plan > %s", defaultPlanFile)
		return chosenPlan{}, cmp.Or[error](unreachable, missing)
	}
	chosen, err := readPlan(ctx, a, defaultPlanFile)
	if chosen.idle = chosen.idle && unreachable != nil; chosen.idle {
		chosen.unreachable = true
		warnOfUnknownPending(a, unreachable)
		return chosen, nil
	}
	return chosen, cmp.Or(err, unreachable)
}

func warnOfUnknownPending(a *app, cause error) {
	a.err.Warn("kbal cannot tell whether a change is pending: " + cause.Error())
}

func isEmpty(plan *reassignment.Plan) bool { return plan != nil && len(plan.Partitions) == 0 }
