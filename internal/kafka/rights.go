package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kbal/kbal/internal/admin"
)

func checkRights(ctx context.Context, s *session, needs admin.Needs) error {
	// A reassignment of no partitions checks Alter on the cluster, which implies Describe.
	if err := assignTo(nil)(ctx, s, nil, admin.PartitionFailures{}); err != nil {
		return err
	}
	metadata, err := readMetadata(ctx, s, append([]string{}, needs.Topics...))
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
	if err := checkRates(ctx, s); err != nil {
		return err
	}
	return checkLists(ctx, s, needs.Topics)
}

// checkRates validates a rate on the first broker that answers.
func checkRates(ctx context.Context, s *session) error {
	rates := []admin.ConfigEdit{{Key: admin.LeaderRate, Value: "50000000"}, {Key: admin.FollowerRate, Value: "50000000"}}
	var err error
	for _, id := range s.liveIDs() {
		if err = alterBrokers(ctx, s, brokerEdits{id: rates}, true)[id]; !errors.Is(err, admin.ErrBrokerDown) {
			break
		}
	}
	return asRefusal(err)
}

func checkLists(ctx context.Context, s *session, topics []string) error {
	lists := []admin.ConfigEdit{{Key: admin.LeaderReplicas, Value: "0:0"}, {Key: admin.FollowerReplicas, Value: "0:0"}}
	edits := namedEdits{}
	for _, name := range topics {
		edits[name] = lists
	}
	failures, err := alterTopics(ctx, s, edits, true)
	if err != nil {
		return err
	}
	var lacking []string
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		switch err := failures[name]; {
		case errors.Is(err, admin.ErrUnknownPartition):
		case errors.Is(err, admin.ErrDenied) && !errors.Is(err, errForbidden):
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

// asRefusal turns ErrInvalidConfig into errForbidden. The checks send valid values, so only a policy rejects them.
func asRefusal(err error) error {
	if errors.Is(err, admin.ErrInvalidConfig) {
		return throttling.forbidden(err.Error())
	}
	return err
}
