package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ingest"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/pkg/planner"
)

// defaultPlanFile is the plan that commands mean when they are given none and no change is pending.
const defaultPlanFile = "reassign.json"

func (a *app) planCommand() *cobra.Command {
	var request ops.PlanRequest
	var topicsFile string
	var explain bool
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Plan an even, rack-aware layout by the fewest moves",
		Long: `Print a plan as Kafka's reassignment JSON, and on stderr what it costs and buys.
It changes nothing. The strategies are:

  balance      the evenness of a round-robin layout, by the fewest moves (default)
  round-robin  the literal round-robin layout, whatever it moves
  repair       only what must move: replicas on dead or removed brokers and
               failed disks, and those that --replication-factor adds or drops
  leaders      even preferred leaders, with no data moved

It exits 4 if the plan is valid but leaves out something that cannot be fixed.`,
		Example: `  kbal plan > reassign.json
  kbal plan --remove-brokers 4 > drain.json
  kbal plan --topics 'orders-*' --replication-factor 3 > reassign.json
  kbal plan --strategy repair | kbal execute -`,
		Args: cobra.NoArgs,
	}
	cmd.RunE = a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
		if cmd.Flags().Changed("replication-factor") && request.ReplicationFactor < 1 {
			return fault.Refuse("--replication-factor must be 1 or more, not %d", request.ReplicationFactor)
		}
		if cmd.Flags().Changed("topics-to-move-json-file") {
			topics, err := a.readTopics(ctx, topicsFile)
			if err != nil {
				return err
			}
			request.Topics = append(request.Topics, topics...)
		}
		proposal, err := interruptible(ctx, func() (*ops.Proposal, error) { return s.Plan(ctx, request) })
		if err != nil {
			return err
		}
		if err := proposal.Plan.Write(a.out); err != nil {
			return err
		}
		if a.output == outputJSON {
			if err := render.JSON(a.err, proposal); err != nil {
				return err
			}
			return reported(proposal.Err())
		}
		if explain {
			render.Reasons(a.err, proposal)
		}
		render.Proposal(a.err, proposal)
		if proposal.Partitions > 0 {
			a.suggestExecute(cmd)
		}
		return proposal.Err()
	})
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar((*string)(&request.Strategy), "strategy", "", "balance, round-robin, repair or leaders")
	complete(cmd, "strategy", string(planner.Balance), string(planner.RoundRobin), string(planner.Repair), string(planner.Leaders))
	brokersFlag(flags, &request.Brokers, "brokers", "use only these brokers, and empty the others (also --broker-list)")
	brokersFlag(flags, &request.RemoveBrokers, "remove-brokers", "empty these brokers, and keep them empty")
	brokersFlag(flags, &request.DemoteBrokers, "demote-brokers", "take leadership off these brokers, and keep it off")
	patternsFlag(flags, &request.Topics, "topics", "move only the topics that match these shell globs")
	patternsFlag(flags, &request.ExcludeTopics, "exclude-topics", "leave the topics that match these shell globs in place")
	flags.StringVar(&topicsFile, "topics-to-move-json-file", "", "move only the topics in this `file`, in Kafka's format")
	flags.IntVar(&request.ReplicationFactor, "replication-factor", 0, "give the topics this `number` of replicas")
	flags.BoolVar(&request.Force, "force", false, "allow a replication factor under min.insync.replicas")
	setting(flags, "max-moves", "move at most this many replicas")
	setting(flags, "max-bytes", "copy at most this much")
	setting(flags, "max-disk-usage", "fill no disk past this")
	setting(flags, "keep-larger-than", "keep larger partitions in place unless they must move")
	setting(flags, "tolerance", "how far a broker's bytes or load may be from its fair share")
	setting(flags, "topic-slack", "how many replicas a broker may be from its share of a topic")
	setting(flags, "ignore-sizes", "plan by counts alone")
	setting(flags, "disable-rack-aware", "plan as if no broker had a rack")
	goalFlags(cmd, &request)
	flags.DurationVar(&request.Sample, "sample", 0, "measure load for this long, in place of the stored samples")
	flags.BoolVar(&explain, "explain", false, "give the reason for each move")
	a.from.brokers = &request.Brokers
	a.fromFlags(cmd)
	a.outputFlag(cmd)
	flags.Lookup("output").Usage = "table or json, for the summary on stderr"
	return cmd
}

func (a *app) readTopics(ctx context.Context, path string) ([]string, error) {
	input, err := a.readInput(ctx, path)
	if err != nil {
		return nil, err
	}
	return ingest.Topics(input)
}

// suggestExecute prints the line that runs the plan on the cluster that it was made for.
func (a *app) suggestExecute(cmd *cobra.Command) {
	line := []string{"kbal", "execute", "--throttle"}
	for _, name := range []string{"config", "cluster", "bootstrap-server", "command-config", "state"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed {
			line = append(line, "--"+name, flag.Value.String())
		}
	}
	if file := stdoutFile(); file != "" {
		a.err.Cells(render.Text("To run it: "), render.Bold(shellLine(append(line, file))))
	} else {
		a.err.Cells(render.Text("To run it, save it as "+defaultPlanFile+", then: "), render.Bold(shellLine(append(line, defaultPlanFile))))
	}
}

// stdoutFile returns the file that the shell sends stdout to, where the system tells, or "".
func stdoutFile() string {
	path, err := os.Readlink("/proc/self/fd/1")
	if info, statErr := os.Stat(path); err != nil || statErr != nil || !info.Mode().IsRegular() {
		return ""
	}
	if here, err := os.Getwd(); err == nil && filepath.Dir(path) == here {
		return filepath.Base(path)
	}
	return path
}
