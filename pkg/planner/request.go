package planner

import (
	"cmp"
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

func (o *Options) fillDefaults() {
	switch {
	case o.Strategy != "":
	case o.ReplicationFactor != 0:
		o.Strategy = Repair
	case len(o.DemoteBrokers) > 0 && len(o.RemoveBrokers) == 0 && len(o.Brokers) == 0:
		o.Strategy = Leaders
	default:
		o.Strategy = Balance
	}
	o.Tolerance = cmp.Or(o.Tolerance, DefaultTolerance)
	o.ToleranceBytes = cmp.Or(o.ToleranceBytes, DefaultToleranceBytes)
	o.MaxDiskUsage = cmp.Or(o.MaxDiskUsage, DefaultMaxDiskUsage)
	for _, ids := range []*[]int32{&o.Brokers, &o.RemoveBrokers, &o.DemoteBrokers} {
		*ids = slices.Compact(slices.Sorted(slices.Values(*ids)))
	}
}

// check refuses options that are wrong for any cluster.
func (o *Options) check() error {
	if strategies := []Strategy{Balance, RoundRobin, Repair, Leaders}; !slices.Contains(strategies, o.Strategy) {
		return fault.Refuse("there is no strategy %q", o.Strategy).WithHint("the strategies are %s", words.List(strategies))
	}
	for _, option := range []struct {
		name  string
		value float64
	}{
		{"replication-factor", float64(o.ReplicationFactor)}, {"topic-slack", float64(o.TopicSlack.Value)},
		{"max-moves", float64(o.MaxMoves.Value)}, {"max-bytes", float64(o.MaxBytes.Value)},
		{"tolerance", o.Tolerance}, {"tolerance-bytes", float64(o.ToleranceBytes)},
		{"max-disk-usage", o.MaxDiskUsage}, {"keep-larger-than", float64(o.KeepLargerThan)},
	} {
		if !(option.value >= 0) {
			return fault.Refuse("%s cannot be %v", option.name, option.value).WithHint("give a figure that is not negative")
		}
	}
	switch {
	case o.MaxDiskUsage > 1:
		return fault.Refuse("max-disk-usage cannot be above 100%%").WithHint("give a share of the disk, such as 85%%")
	case o.Strategy == Leaders && o.ReplicationFactor != 0:
		return fault.Refuse("--strategy leaders moves no data, so it cannot change the replication factor").
			WithHint("leave out --strategy")
	case o.Strategy == Leaders && len(o.RemoveBrokers) > 0:
		return fault.Refuse("--strategy leaders moves no data, so it cannot empty %s", words.Brokers(o.RemoveBrokers)).
			WithHint("leave out --strategy, or take only the leaderships away with --demote-brokers %s", words.IDs(o.RemoveBrokers))
	}
	return nil
}

// checkBrokers refuses a broker id that the cluster lacks.
func (o *Options) checkBrokers(s *cluster.Snapshot) error {
	for _, flag := range []struct {
		name string
		ids  []int32
	}{{"--brokers", o.Brokers}, {"--remove-brokers", o.RemoveBrokers}, {"--demote-brokers", o.DemoteBrokers}} {
		unknown := slices.DeleteFunc(slices.Clone(flag.ids), func(id int32) bool { return s.Broker(id) != nil })
		if len(unknown) == 0 {
			continue
		}
		known := make([]int32, len(s.Brokers))
		for i := range known {
			known[i] = s.Brokers[i].ID
		}
		refusal := fault.Refuse("%s names %s, which the cluster does not have", flag.name, words.Brokers(unknown))
		if len(known) == 0 {
			return refusal.WithHint("the cluster lists no brokers")
		}
		return refusal.WithHint("the cluster has %s: see kbal brokers", words.Brokers(known))
	}
	return nil
}
