package planner

import (
	"github.com/dustin/go-humanize"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/glob"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// maxCells limits topics × candidates, since the flow keeps a count for each
// pair. Topics of one partition need none.
const maxCells = 250_000_000

// newPlanning checks the options against the snapshot, and builds a layout in which nothing has moved yet.
func newPlanning(s *cluster.Snapshot, options Options) (*planning, error) {
	options.fillDefaults()
	if err := options.check(); err != nil {
		return nil, err
	}
	if err := options.checkBrokers(s); err != nil {
		return nil, err
	}
	pl := &planning{snapshot: s, options: options, layout: &layout.Layout{}, result: &Result{Strategy: options.Strategy}}
	for _, step := range []func() error{pl.addBrokers, pl.addTopics, pl.checkCells, pl.checkDownBrokers, pl.addSizes, pl.holdPartitions} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return pl, nil
}

// addTopics fills in the layout's topics and partitions.
func (pl *planning) addTopics() error {
	s, o := pl.snapshot, &pl.options
	names := s.TopicNames()
	included, err := glob.Select(names, o.Topics, "--topics")
	if err != nil {
		return err
	}
	excluded, err := glob.Select(names, o.ExcludeTopics, "--exclude-topics")
	if err != nil {
		return err
	}
	manual, err := glob.Select(names, o.ManualTopics, "")
	if err != nil {
		return err
	}
	replicas := 0
	for i := range s.Partitions {
		replicas += len(s.Partitions[i].Replicas)
	}
	pl.layout.Grow(len(s.Partitions), replicas)
	end := 0
	for t, topic := range s.Topics {
		first := end
		for end < len(s.Partitions) && s.Partitions[end].Topic == topic.Name {
			end++
		}
		if topic.Deleting {
			pl.left.deleting = append(pl.left.deleting, topic.Name)
		} else if end > first {
			wanted := (included[t] || len(o.Topics) == 0) && !excluded[t]
			pl.left.manual = append(pl.left.manual, wanted && manual[t])
			pl.chosen = append(pl.chosen, wanted && !manual[t])
			pl.addTopic(t, first, end)
		}
	}
	return nil
}

// addTopic adds the snapshot's partitions from first up to end.
func (pl *planning) addTopic(t, first, end int) {
	l := pl.layout
	l.Topics = append(l.Topics, layout.Topic{Name: pl.snapshot.Topics[t].Name, Source: int32(t), First: int32(len(l.Partitions))})
	origin := make([]int32, 0, 8)
	for i := first; i < end; i++ {
		origin = origin[:0]
		for _, id := range pl.snapshot.Partitions[i].Target() {
			origin = append(origin, pl.index[id])
		}
		rf := len(origin)
		if pl.options.ReplicationFactor != 0 && pl.chosen[len(l.Topics)-1] {
			rf = pl.options.ReplicationFactor
		}
		l.Add(layout.Partition{Source: int32(i), RF: int32(rf)}, origin)
	}
}

func (pl *planning) checkCells() error {
	topics := 0
	for t, topic := range pl.layout.Topics {
		if pl.chosen[t] && topic.End-topic.First > 1 {
			topics++
		}
	}
	if brokers := int(pl.layout.Candidates); topics*brokers > maxCells && pl.options.Strategy != RoundRobin {
		return fault.Refuse("%s of several partitions on %s are past the limit of %s for topics × brokers",
			words.Count(topics, "topic"), words.Count(brokers, "broker"), humanize.Comma(maxCells)).
			WithHint("plan for at most %s at a time, with --topics", words.Count(maxCells/brokers, "topic"))
	}
	return nil
}
