package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
)

// CheckRights tries each kind of request that the change takes, in a form that changes nothing.
func (c *Client) CheckRights(ctx context.Context, needs admin.Needs) error {
	s, err := c.survey(ctx)
	if err != nil {
		return err
	}
	// Alter implies Describe on the cluster.
	if err := s.assign(ctx, nil, partitionFailures{}, nil); err != nil {
		return err
	}
	metadata, err := s.metadata(ctx, append([]string{}, needs.Topics...))
	if err != nil {
		return err
	}
	if hidden := hiddenTopics(metadata.Topics); hidden != nil {
		return admin.Denied(admin.Describe, hidden...)
	}
	if !needs.Throttle {
		return nil
	}
	// AlterConfigs implies DescribeConfigs.
	if err := s.checkRates(ctx); err != nil {
		return err
	}
	return s.checkLists(ctx, needs.Topics)
}

// checkRates asks one broker after another until one gives a verdict.
func (s *survey) checkRates(ctx context.Context) error {
	rates := []admin.ConfigEdit{{Key: admin.LeaderRate, Value: "50000000"}, {Key: admin.FollowerRate, Value: "50000000"}}
	var err error
	for _, id := range s.liveIDs() {
		if err = s.alterBrokers(ctx, map[int32][]admin.ConfigEdit{id: rates}, true)[id]; !errors.Is(err, admin.ErrBrokerDown) {
			break
		}
	}
	return asRefusal(err)
}

func (s *survey) checkLists(ctx context.Context, topics []string) error {
	edits := map[string][]admin.ConfigEdit{}
	for _, name := range topics {
		edits[name] = []admin.ConfigEdit{{Key: admin.LeaderReplicas, Value: "0:0"}, {Key: admin.FollowerReplicas, Value: "0:0"}}
	}
	failures, err := s.alter(ctx, s.contact, kmsg.ConfigResourceTypeTopic, edits, true)
	if err != nil {
		return err
	}
	var lacking []string
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		switch err := failures[name]; {
		case errors.Is(err, admin.ErrUnknownPartition):
		case errors.Is(err, admin.ErrDenied) && fault.HintOf(err) != throttling.wayOut:
			lacking = append(lacking, name)
		default:
			return fmt.Errorf("topic %q: %w", name, asRefusal(err))
		}
	}
	if lacking != nil {
		return admin.Denied(admin.AlterConfigs, lacking...)
	}
	return nil
}

// asRefusal reads the rejection of a throttle that is plainly valid as the service's policy.
func asRefusal(err error) error {
	if errors.Is(err, admin.ErrInvalidConfig) {
		return throttling.forbidden(err.Error())
	}
	return err
}
