package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/words"
)

func (a *app) rollbackCommand() *cobra.Command {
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
			a.suggestExecute(cmd)
		}
		if back.Changed != nil {
			return fault.Escalate("left out, since changed again after change %d: %s", id, words.List(back.Changed)).
				WithHint("roll back the later changes first; kbal status lists them")
		}
		return nil
	})
	return cmd
}
