package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ingest"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/reassignment"
)

func verifyCommand(a *app) *cobra.Command {
	var request ops.VerifyRequest
	cmd := &cobra.Command{
		Use:   "verify [FILE|-]",
		Short: "Show how far a plan has come, and clean up once it is done",
		Long: `Show each partition of a plan as done, running, queued or diverged. Once none is
running or queued, elect the preferred leaders and restore the throttles.

With no FILE, it checks the pending change, or else reassign.json, or else the
last change. It exits 3 while the plan is unfinished, and 4 if a partition has
diverged.`,
		Example: `  kbal verify
  kbal verify drain.json -o json`,
	}
	cmd.RunE = a.run(func(ctx context.Context, s *ops.Session, args []string) error {
		plan, idle, unnamed := choosePlan(ctx, a, s, cmd, args)
		if unnamed != nil && !errors.Is(unnamed, executor.ErrNothingPending) {
			return unnamed
		}
		if idle {
			return show(a, &executor.Verdict{}, render.Verdict)
		}
		if err := announce(ctx, a, s); err != nil {
			return err
		}
		request.Plan, request.Report = plan, render.NewProgress(a.err)
		verdict, err := s.Verify(ctx, request)
		if errors.Is(err, executor.ErrNothingPending) {
			return cmp.Or(unnamed, err)
		}
		if err != nil {
			return err
		}
		return cmp.Or(show(a, verdict, render.Verdict), verdict.Err())
	})
	cmd.Flags().BoolVar(&request.PreserveThrottles, "preserve-throttles", false, "leave the throttles as they are")
	takesPlan(cmd)
	return withOutput(a, cmd)
}

func rollbackCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback [ID]",
		Short: "Print the plan that undoes a change",
		Long: `Print the plan that returns the partitions of a finished or cancelled change to
their earlier replicas, in the same order. It changes nothing. With no ID, it
undoes the last change that a person started; kbal status lists them all.

It exits 4 if it leaves out partitions that have changed again since.`,
		Example: `  kbal rollback > undo.json && kbal execute undo.json
  kbal rollback 12 | kbal execute -`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = a.run(func(ctx context.Context, s *ops.Session, args []string) (err error) {
		id := 0
		if len(args) > 0 {
			if id, err = strconv.Atoi(args[0]); err != nil || id < 1 {
				return fault.Refuse("%q is not the id of a change", args[0]).WithHint("kbal status lists the changes")
			}
		}
		back, err := s.Rollback(ctx, id)
		if err != nil {
			return err
		}
		id = back.Change.ID
		if err := back.Plan.Write(a.out); err != nil {
			return err
		}
		if back.Gone != nil {
			a.err.Note("left out, since the topic is gone: " + words.List(back.Gone))
		}
		if n := len(back.Plan.Partitions); n == 0 {
			a.err.Cells(render.Bold(fmt.Sprintf("Change %d has left nothing to undo.", id)))
		} else {
			a.err.Cells(render.Bold(fmt.Sprintf("This plan undoes change %d in %s.", id, words.Count(n, "partition"))))
			suggestExecute(a, cmd)
		}
		if back.Changed != nil {
			return fault.Escalate("left out, since changed again after change %d: %s", id, words.List(back.Changed)).
				WithHint("roll back the later changes first; kbal status lists them")
		}
		return nil
	})
	return cmd
}

const planFileFlag = "reassignment-json-file"

// takesPlan lets a command take a plan's file, as its argument or by Kafka's flag.
func takesPlan(cmd *cobra.Command) {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().SortFlags = false
	cmd.Flags().String(planFileFlag, "", "the plan's `file`, as Kafka's tool names it")
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"json"}, cobra.ShellCompDirectiveFilterFileExt)
}

// namedPlan returns the plan that the command line names, or nil.
func namedPlan(ctx context.Context, a *app, cmd *cobra.Command, args []string) (*reassignment.Plan, error) {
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

// choosePlan returns the plan that the command line names, or else nil for the pending change, or else the default
// file's. With none of those, the error wraps executor.ErrNothingPending. idle says that the plan is empty, and that
// the cluster need not be asked.
func choosePlan(
	ctx context.Context, a *app, s *ops.Session, cmd *cobra.Command, args []string,
) (plan *reassignment.Plan, idle bool, err error) {
	if plan, err := namedPlan(ctx, a, cmd, args); plan != nil || err != nil {
		return plan, isEmpty(plan), err
	}
	var unreachable error
	if s.Offline == nil {
		var standing executor.Standing
		if standing, unreachable = s.Standing(ctx); standing.Pending != nil {
			return nil, false, nil
		}
	}
	if _, err := os.Stat(defaultPlanFile); errors.Is(err, fs.ErrNotExist) {
		missing := fault.Refuse("%w, and there is no %s here", executor.ErrNothingPending, defaultPlanFile).
			WithHint("name a plan's file, or make one: kbal plan > %s", defaultPlanFile)
		return nil, false, cmp.Or[error](unreachable, missing)
	}
	plan, err = readArg(ctx, a, defaultPlanFile, ingest.Plan)
	if unreachable != nil && isEmpty(plan) {
		a.err.Warn("kbal cannot tell whether a change is pending: " + unreachable.Error())
		return plan, true, nil
	}
	return plan, false, cmp.Or(err, unreachable)
}

// announce prints the cluster that a command is about to change.
func announce(ctx context.Context, a *app, s *ops.Session) error {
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
