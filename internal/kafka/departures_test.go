package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestBrokerIsAwayWhenFencedOrOutOfEveryISRThatItWasIn(t *testing.T) {
	metadata := func(live int32, isrs ...[]int32) *kmsg.MetadataResponse {
		m := &kmsg.MetadataResponse{Brokers: []kmsg.MetadataResponseBroker{{NodeID: 1}, {NodeID: live}}}
		m.Topics = make([]kmsg.MetadataResponseTopic, 1)
		for _, isr := range isrs {
			p := kmsg.MetadataResponseTopicPartition{Replicas: []int32{1, 3}, ISR: isr}
			m.Topics[0].Partitions = append(m.Topics[0].Partitions, p)
		}
		return m
	}
	both, other := []int32{1, 3}, []int32{1}
	d := &departures{wasInSync: map[int32]bool{}}
	for _, step := range []struct {
		name     string
		metadata *kmsg.MetadataResponse
		away     bool
	}{
		{"lagging from the start", metadata(3, other, other), false},
		{"in sync", metadata(3, both, both), false},
		{"lagging in one partition", metadata(3, both, other), false},
		{"with its topic deleted", metadata(3), false},
		{"back, and not yet in sync", metadata(3, other, other), true},
		{"fenced", metadata(2), true},
	} {
		if d.showsAway(step.metadata, 3) != step.away {
			t.Errorf("%s: want away to be %v", step.name, step.away)
		}
	}
}
