//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const offsetsTopic = "__consumer_offsets"

// reset undoes what earlier tests did, and restarts no broker that can stay.
func (c *testCluster) reset(brokers []int32) {
	c.t.Helper()
	if len(c.running) > 0 {
		c.deleteTopics()
	}
	c.start(brokers...)
	c.deleteTopics()
	c.clearConfigs()
	c.placeOffsets(brokers[:3])
	c.deleteGroups()
	c.stop(slices.DeleteFunc(c.live(), func(id int32) bool { return slices.Contains(brokers, id) })...)
	c.unregisterStopped()
}

func (c *testCluster) deleteTopics() {
	c.t.Helper()
	c.awaitEveryBroker("the topics to go", func(v view) error {
		names := slices.DeleteFunc(slices.Collect(maps.Keys(v.topics)), func(name string) bool {
			return name == offsetsTopic
		})
		if len(names) == 0 {
			return nil
		}
		_, err := c.adm.DeleteTopics(c.t.Context(), names...)
		return errors.Join(fmt.Errorf("%v are left", names), err)
	})
}

func (c *testCluster) clearConfigs() {
	c.t.Helper()
	for _, r := range c.resources() {
		changes := c.configs(r)
		for key := range changes {
			changes[key] = ""
		}
		c.setConfigs(r, changes)
	}
}

// placeOffsets has the offsets topic created, as the first group does, and puts it on three brokers.
func (c *testCluster) placeOffsets(on []int32) {
	c.t.Helper()
	c.awaitEveryBroker("the offsets topic", func(v view) error {
		if len(v.topics[offsetsTopic]) > 0 {
			return nil
		}
		return errors.Join(errors.New("it is not there"), c.adm.FindGroupCoordinators(c.t.Context(), "any").Error())
	})
	// A group's partition that has lost all its in-sync replicas needs one of them back.
	for _, p := range c.partitions(offsetsTopic) {
		if p.leader < 0 {
			c.start(p.replicas...)
		}
	}
	lists := [][]int32{{on[0], on[1], on[2]}, {on[1], on[2], on[0]}, {on[2], on[0], on[1]}}
	if len(c.moving()) > 0 || !slices.EqualFunc(c.replicas(offsetsTopic), lists, slices.Equal) {
		c.reassign(offsetsTopic, lists)
	}
	c.settle(offsetsTopic, lists)
}

// deleteGroups first removes the members, which outlive a killed process.
func (c *testCluster) deleteGroups() {
	c.t.Helper()
	ctx := c.t.Context()
	eventually(c.t, "the groups to go", func() error {
		listed, err := c.adm.ListGroups(ctx)
		if err != nil || len(listed) == 0 {
			return err
		}
		groups, err := c.adm.DescribeGroups(ctx, listed.Groups()...)
		for _, group := range groups {
			err = errors.Join(err, c.evict(group))
		}
		_, deleteErr := c.adm.DeleteGroups(ctx, listed.Groups()...)
		return errors.Join(fmt.Errorf("%s are left", strings.Join(listed.Groups(), ", ")), err, deleteErr)
	})
}

// evict removes a group's members, as the end of their sessions would.
func (c *testCluster) evict(group kadm.DescribedGroup) error {
	leave := kmsg.NewPtrLeaveGroupRequest()
	leave.Group = group.Group
	for _, member := range group.Members {
		leave.Members = append(leave.Members, kmsg.LeaveGroupRequestMember{MemberID: member.MemberID})
	}
	_, err := leave.RequestWith(c.t.Context(), c.raw)
	return err
}

// unregisterStopped makes the cluster forget the brokers that do not run.
func (c *testCluster) unregisterStopped() {
	c.t.Helper()
	eventually(c.t, "stopped brokers to be forgotten", func() error {
		describe := kmsg.NewPtrDescribeClusterRequest()
		describe.IncludeFencedBrokers = true
		described, err := describe.RequestWith(c.t.Context(), c.raw)
		if err != nil {
			return err
		}
		err = kerr.ErrorForCode(described.ErrorCode)
		for _, broker := range described.Brokers {
			if !c.running[broker.NodeID] {
				unregister := kmsg.NewPtrUnregisterBrokerRequest()
				unregister.BrokerID = broker.NodeID
				_, failure := unregister.RequestWith(c.t.Context(), c.raw)
				err = errors.Join(err, fmt.Errorf("broker %d is registered", broker.NodeID), failure)
			}
		}
		return err
	})
}
