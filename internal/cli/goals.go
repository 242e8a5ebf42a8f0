package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/planner"
)

// goalCommands returns the commands that show the goals.
func (a *app) goalCommands() []*cobra.Command {
	var sample time.Duration
	cmd := &cobra.Command{
		Use:   "goals",
		Short: "List the goals and the cluster's standing on each",
		Long: `List every goal and how the cluster fares on it now. The goals that kbal plan
pursues come first, numbered in their order. A goal is skipped where its figures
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
	goalListFlags(cmd)
	setting(cmd.Flags(), "tolerance", "how far a broker's bytes or load may be from its fair share")
	cmd.Flags().DurationVar(&sample, "sample", 0, "measure load for this long, in place of the stored samples")
	a.fromFlags(cmd)
	a.outputFlag(cmd)
	return []*cobra.Command{cmd}
}

func goalList() string {
	var lines []string
	for _, goal := range planner.KnownGoals() {
		lines = append(lines, fmt.Sprintf("  %-22s %s", goal.Name, strings.Join(goal.Aliases, ", ")))
	}
	return strings.Join(lines, "\n")
}

// goalFlags adds the flags that choose a plan's goals.
func goalFlags(cmd *cobra.Command, request *ops.PlanRequest) {
	goalListFlags(cmd)
	cmd.Flags().Var((*logDirList)(&request.DrainLogDirs), "drain-log-dirs", "empty these log directories into their broker's others")
}

func goalListFlags(cmd *cobra.Command) {
	setting(cmd.Flags(), "goals", "the goals in order, or load for those of traffic and CPU too; see kbal goals")
	setting(cmd.Flags(), "hard-goals", "the goals without which there is no plan, or none (default: rack and capacity goals)")
	names := []string{"default", "load"}
	for _, goal := range planner.KnownGoals() {
		names = append(names, goal.Name)
	}
	complete(cmd, "goals", names...)
	complete(cmd, "hard-goals", append(names, "none")...)
}

// logDirList is a flag that takes BROKER:PATH between commas, and may be repeated.
type logDirList map[int32][]string

func (l *logDirList) String() string {
	var items []string
	for _, id := range slices.Sorted(maps.Keys(*l)) {
		for _, path := range (*l)[id] {
			items = append(items, fmt.Sprintf("%d:%s", id, path))
		}
	}
	return strings.Join(items, ",")
}

func (l *logDirList) Type() string { return "id:path" }

func (l *logDirList) Set(text string) error {
	if *l == nil {
		*l = logDirList{}
	}
	dirs, err := words.ParseLogDirs(text)
	for id, paths := range dirs {
		(*l)[id] = append((*l)[id], paths...)
	}
	return err
}
