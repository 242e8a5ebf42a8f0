package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/option"
	"github.com/kbal/kbal/pkg/planner"
)

func (a *app) goalsCommand() *cobra.Command {
	var sample time.Duration
	cmd := &cobra.Command{
		Use:   "goals",
		Short: "List the goals and the cluster's standing on each",
		Long: `List every goal and whether the cluster meets it now. The goals that kbal plan
uses come first, numbered in their order. A goal is skipped where its figures
are missing: traffic and CPU come from kbal sample, --sample or Prometheus.

The goals, with Cruise Control's names, which work as well:

` + goalList(),
		Example: `  kbal goals
  kbal goals --goals load --sample 30s
  kbal goals --from snapshot.json -o json`,
		Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
			report, err := interruptible(ctx, func() (*ops.GoalsReport, error) { return s.Goals(ctx, sample) })
			if err != nil {
				return err
			}
			if err := show(a, report, render.Goals); err != nil {
				return err
			}
			render.Coverage(a.err, report.Coverage)
			if report.Coverage.CPU != nil {
				a.err.Note(report.Coverage.CPU.String())
			}
			return nil
		}),
	}
	addOptions(cmd, append(option.Goals(), option.Tolerance)...)
	sampleFlag(cmd.Flags(), &sample)
	a.fromFlags(cmd)
	a.outputFlag(cmd)
	return cmd
}

func goalList() string {
	var lines []string
	for _, goal := range planner.KnownGoals() {
		lines = append(lines, fmt.Sprintf("  %-22s %s", goal.Name, strings.Join(goal.Aliases, ", ")))
	}
	return strings.Join(lines, "\n")
}
