//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// resource is something that has dynamic configs.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// onAllBrokers is the cluster-wide default.
var onAllBrokers = resource{kind: kmsg.ConfigResourceTypeBroker}

func onBroker(id int32) resource { return resource{kmsg.ConfigResourceTypeBroker, fmt.Sprint(id)} }

func onTopic(name string) resource { return resource{kmsg.ConfigResourceTypeTopic, name} }

func (r resource) String() string {
	return strings.TrimSpace(strings.ToLower(r.kind.String()) + " " + r.name)
}

// source is what Kafka calls a setting that is made on r itself.
func (r resource) source() kmsg.ConfigSource {
	switch {
	case r.kind == kmsg.ConfigResourceTypeTopic:
		return kmsg.ConfigSourceDynamicTopicConfig
	case r == onAllBrokers:
		return kmsg.ConfigSourceDynamicDefaultBrokerConfig
	default:
		return kmsg.ConfigSourceDynamicBrokerConfig
	}
}

// resources returns the cluster-wide default, the running brokers and the topics.
func (c *testCluster) resources() []resource {
	all := []resource{onAllBrokers}
	for _, id := range c.live() {
		all = append(all, onBroker(id))
	}
	for name := range c.view().topics {
		all = append(all, onTopic(name))
	}
	return all
}

// configs returns the settings made on r itself, except those that Kafka sets and that cannot be deleted.
func (c *testCluster) configs(r resource) (configs map[string]string) {
	c.t.Helper()
	eventually(c.t, "the configs of "+r.String(), func() (err error) {
		configs, err = c.configsFrom(c.describers(r)[0], r)
		return err
	})
	if r == onAllBrokers {
		delete(configs, "min.insync.replicas")
	}
	if r == onTopic(offsetsTopic) {
		maps.DeleteFunc(configs, func(key, _ string) bool {
			return key == "cleanup.policy" || key == "compression.type" || key == "segment.bytes"
		})
	}
	return configs
}

// describers returns the brokers that can describe r.
func (c *testCluster) describers(r resource) []int32 {
	if id, err := strconv.Atoi(r.name); err == nil && r.kind == kmsg.ConfigResourceTypeBroker {
		return []int32{int32(id)}
	}
	return c.live()
}

func (c *testCluster) configsFrom(id int32, r resource) (map[string]string, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: r.kind, ResourceName: r.name}}
	response, err := request.RequestWith(c.t.Context(), c.raw.Broker(int(id)))
	if err != nil {
		return nil, err
	}
	configs := map[string]string{}
	for _, config := range response.Resources[0].Configs {
		if config.Source != r.source() {
			continue
		}
		// Old brokers hide the values of rates.
		configs[config.Name] = "hidden"
		if config.Value != nil {
			configs[config.Name] = *config.Value
		}
	}
	return configs, kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

// setConfigs sets each key, or deletes it if its value is empty, and waits until every broker shows that.
func (c *testCluster) setConfigs(r resource, changes map[string]string) {
	c.t.Helper()
	if len(changes) == 0 {
		return
	}
	altered := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
	for key, value := range changes {
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Op: kmsg.IncrementalAlterConfigOpDelete}
		if value != "" {
			config.Op, config.Value = kmsg.IncrementalAlterConfigOpSet, &value
		}
		altered.Configs = append(altered.Configs, config)
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = append(request.Resources, altered)
	response, err := request.RequestWith(c.t.Context(), c.raw)
	must(c.t, err)
	must(c.t, kerr.ErrorForCode(response.Resources[0].ErrorCode))
	eventually(c.t, "the new configs of "+r.String(), func() error {
		for _, id := range c.describers(r) {
			configs, err := c.configsFrom(id, r)
			for key, value := range changes {
				if configs[key] != value && (configs[key] != "hidden" || value == "") {
					return errors.Join(fmt.Errorf("%s is %q at broker %d", key, configs[key], id), err)
				}
			}
		}
		return nil
	})
}

// throttles returns every throttle setting of the running brokers and the topics,
// under keys such as "broker 1 leader.replication.throttled.rate".
func (c *testCluster) throttles() map[string]string {
	c.t.Helper()
	found := map[string]string{}
	for _, r := range c.resources() {
		for key, value := range c.configs(r) {
			if strings.Contains(key, ".throttled.") || key == "replica.alter.log.dirs.io.max.bytes.per.second" {
				found[r.String()+" "+key] = value
			}
		}
	}
	return found
}

// awaitThrottles waits until the throttle settings are just these, as throttles returns them. Nil means none.
func (c *testCluster) awaitThrottles(want map[string]string) {
	c.t.Helper()
	eventually(c.t, "the throttle settings", func() error {
		if got := c.throttles(); !maps.Equal(got, want) {
			return fmt.Errorf("they are %v, want %v", got, want)
		}
		return nil
	})
}
