package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

const (
	minISRKey = "min.insync.replicas"
	// maxValueBytes is the longest value that a setting can hold. A broker drops the connection over a longer one.
	maxValueBytes = 32767
	// topicsPerEdit keeps a request with two full lists for each topic under the controller's limit of 8 MiB.
	topicsPerEdit = 100
	topicsPerRead = 5000
)

var (
	rateKeys  = []string{admin.LeaderRate, admin.FollowerRate, admin.LogDirRate}
	topicKeys = []string{minISRKey, admin.UncleanElection, admin.RemoteStorage, admin.CleanupPolicy, admin.LeaderReplicas, admin.FollowerReplicas}
	configOps = map[admin.ConfigOp]kmsg.IncrementalAlterConfigOp{
		admin.Set: kmsg.IncrementalAlterConfigOpSet, admin.Delete: kmsg.IncrementalAlterConfigOpDelete,
		admin.Append: kmsg.IncrementalAlterConfigOpAppend, admin.Subtract: kmsg.IncrementalAlterConfigOpSubtract,
	}
)

func (s *survey) readTopicConfigs(ctx context.Context, snapshot *cluster.Snapshot) error {
	for topics := range slices.Chunk(snapshot.Topics, topicsPerRead) {
		request := kmsg.NewPtrDescribeConfigsRequest()
		for _, t := range topics {
			request.Resources = append(request.Resources,
				kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.Name, ConfigNames: topicKeys})
		}
		response, err := ask[*kmsg.DescribeConfigsResponse](ctx, s.contact, request, requestDeadline)
		if err != nil {
			return err
		}
		for _, resource := range response.Resources {
			if t := snapshot.Topic(resource.ResourceName); t != nil && resource.ErrorCode == 0 {
				setTopicConfigs(t, resource.Configs)
			}
		}
	}
	return nil
}

func setTopicConfigs(t *cluster.Topic, configs []kmsg.DescribeConfigsResponseResourceConfig) {
	t.Configs = map[string]string{}
	for _, config := range configs {
		switch value := orEmpty(config.Value); config.Name {
		case minISRKey:
			if minISR, err := strconv.ParseInt(value, 10, 32); err == nil {
				t.MinISR = cluster.Known(int32(minISR))
			}
		case admin.CleanupPolicy:
			t.Configs[config.Name] = value
		case admin.UncleanElection, admin.RemoteStorage:
			if value == "true" {
				t.Configs[config.Name] = value
			}
		case admin.LeaderReplicas, admin.FollowerReplicas:
			if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
				t.Configs[config.Name] = value
			}
		}
	}
}

// readRates returns the rates that are set on the broker itself, or nil if it will not tell them.
func readRates(ctx context.Context, id int32, broker kmsg.Requestor) (map[string]string, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: fmt.Sprint(id), ConfigNames: rateKeys}}
	response, err := ask[*kmsg.DescribeConfigsResponse](ctx, broker, request, requestDeadline)
	if err != nil {
		return nil, fmt.Errorf("read the configs: %w", err)
	}
	if len(response.Resources) != 1 || response.Resources[0].ErrorCode != 0 {
		return nil, nil
	}
	rates := map[string]string{}
	for _, config := range response.Resources[0].Configs {
		if config.Source != kmsg.ConfigSourceDynamicBrokerConfig || !slices.Contains(rateKeys, config.Name) {
			continue
		}
		if config.Value == nil {
			return nil, nil
		}
		rates[config.Name] = *config.Value
	}
	return rates, nil
}

// AlterBrokers edits the configs of live brokers. Each takes only its own.
func (c *Client) AlterBrokers(ctx context.Context, edits map[int32][]admin.ConfigEdit) (admin.Failures[int32], error) {
	if len(edits) == 0 {
		return admin.Failures[int32]{}, nil
	}
	s, err := c.survey(ctx)
	if err != nil {
		return nil, err
	}
	return s.alterBrokers(ctx, edits, false), ctx.Err()
}

func (s *survey) alterBrokers(ctx context.Context, edits map[int32][]admin.ConfigEdit, validateOnly bool) admin.Failures[int32] {
	return s.onBrokers(ctx, slices.Sorted(maps.Keys(edits)), func(id int32, broker kmsg.Requestor) error {
		name := fmt.Sprint(id)
		failures, err := s.alter(ctx, broker, kmsg.ConfigResourceTypeBroker, map[string][]admin.ConfigEdit{name: edits[id]}, validateOnly)
		if err != nil {
			return err
		}
		return failures[name]
	})
}

// AlterTopics edits the configs of topics.
func (c *Client) AlterTopics(ctx context.Context, edits map[string][]admin.ConfigEdit) (admin.Failures[string], error) {
	if len(edits) == 0 {
		return admin.Failures[string]{}, nil
	}
	s, err := c.survey(ctx)
	if err != nil {
		return nil, err
	}
	return s.alter(ctx, s.contact, kmsg.ConfigResourceTypeTopic, edits, false)
}

func (s *survey) alter(
	ctx context.Context, broker kmsg.Requestor, kind kmsg.ConfigResourceType, edits map[string][]admin.ConfigEdit, validateOnly bool,
) (admin.Failures[string], error) {
	if !s.supports(kmsg.IncrementalAlterConfigs, 0) {
		return nil, throttling.forbidden("its brokers do not offer the call that edits configs")
	}
	failures := admin.Failures[string]{}
	var resources []kmsg.IncrementalAlterConfigsRequestResource
	for _, name := range slices.Sorted(maps.Keys(edits)) {
		configs, err := configEdits(edits[name])
		if note(failures, name, err); len(configs) > 0 {
			resources = append(resources, kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name, Configs: configs})
		}
	}
	for batch := range slices.Chunk(resources, topicsPerEdit) {
		request := kmsg.NewPtrIncrementalAlterConfigsRequest()
		request.Resources, request.ValidateOnly = batch, validateOnly
		response, err := ask[*kmsg.IncrementalAlterConfigsResponse](ctx, broker, request, requestDeadline)
		if err != nil {
			return nil, fmt.Errorf("edit configs: %w", err)
		}
		for _, r := range response.Resources {
			note(failures, r.ResourceName, throttling.failure(r.ErrorCode, r.ErrorMessage, r.ResourceName))
		}
	}
	return failures, nil
}

func configEdits(edits []admin.ConfigEdit) (configs []kmsg.IncrementalAlterConfigsRequestResourceConfig, err error) {
	for _, edit := range edits {
		if len(edit.Value) > maxValueBytes {
			return nil, fmt.Errorf("%w: %s cannot hold more than %d bytes", admin.ErrInvalidConfig, edit.Key, maxValueBytes)
		}
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: edit.Key, Op: configOps[edit.Op]}
		if edit.Op != admin.Delete {
			config.Value = &edit.Value
		}
		configs = append(configs, config)
	}
	return configs, nil
}
