package ops

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/load/capacity"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// capacityOptions adds the brokers' capacities and sets to a plan's options.
// A fault in their files does not hold up a repair.
func (s *Session) capacityOptions(snapshot *cluster.Snapshot, o *planner.Options) error {
	file, fileErr := s.capacityFile()
	if file != nil {
		fileErr = file.Covers(s.brokersNeedingCapacity(snapshot))
	}
	sets, setsErr := s.brokerSets()
	o.Capacities, o.BrokerSets = s.capacities(snapshot, file), sets
	err := cmp.Or(fileErr, setsErr)
	if err != nil && o.Strategy == planner.Repair {
		s.Log.Warn(fmt.Sprintf("%v; the repair goes ahead without that", err))
		return nil
	}
	return err
}

// capacityFile returns nil if none is configured.
func (s *Session) capacityFile() (*capacity.File, error) {
	if s.Settings.Load.CapacityFile == "" {
		return nil, nil
	}
	return capacity.Read(s.Settings.Load.CapacityFile)
}

// brokersNeedingCapacity returns the live brokers of whose capacity the config says nothing.
func (s *Session) brokersNeedingCapacity(snapshot *cluster.Snapshot) []int32 {
	var ids []int32
	for _, b := range snapshot.Brokers {
		if !b.Down && s.ownCapacity(b.ID) == (config.Capacity{}) && s.Settings.Load.Capacity == (config.Capacity{}) {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

func (s *Session) ownCapacity(id int32) config.Capacity {
	for _, b := range s.Settings.Brokers {
		if b.ID == id {
			return config.Capacity{Disk: b.Disk, NetworkIn: b.NetworkIn, NetworkOut: b.NetworkOut, Cores: b.Cores}
		}
	}
	return config.Capacity{}
}

// capacities takes each figure from the broker's own entry in the config, or else the file, or else the config's "capacity".
func (s *Session) capacities(snapshot *cluster.Snapshot, file *capacity.File) map[int32]planner.Capacity {
	usual, capacities := s.Settings.Load.Capacity, map[int32]planner.Capacity{}
	// Percentages and cores cannot be compared.
	dropPercent := file != nil && !file.InCores && s.configHasCores()
	for _, b := range snapshot.Brokers {
		own, filed := s.ownCapacity(b.ID), file.Of(b.ID)
		if dropPercent {
			filed.CPU = 0
		}
		c := planner.Capacity{
			DiskBytes:             cmp.Or(int64(own.Disk), filed.DiskBytes, int64(usual.Disk)),
			NetworkInBytesPerSec:  cmp.Or(float64(own.NetworkIn), filed.NetworkInBytesPerSec, float64(usual.NetworkIn)),
			NetworkOutBytesPerSec: cmp.Or(float64(own.NetworkOut), filed.NetworkOutBytesPerSec, float64(usual.NetworkOut)),
			CPU:                   cmp.Or(own.Cores, filed.CPU, usual.Cores),
		}
		if own.Disk == 0 {
			c.LogDirBytes = filed.LogDirBytes
		}
		if c.DiskBytes > 0 || c.NetworkInBytesPerSec+c.NetworkOutBytesPerSec+c.CPU > 0 {
			capacities[b.ID] = c
		}
	}
	return capacities
}

func (s *Session) configHasCores() bool {
	return s.Settings.Load.Capacity.Cores > 0 || slices.ContainsFunc(s.Settings.Brokers, func(b config.Broker) bool { return b.Cores > 0 })
}

// configuredCores returns the cores of the brokers for which they are given.
func (s *Session) configuredCores(snapshot *cluster.Snapshot) map[int32]float64 {
	// A fault in the file is reported where capacities are needed.
	file, _ := s.capacityFile()
	if file != nil && !file.InCores {
		file = nil
	}
	cores := map[int32]float64{}
	for id, c := range s.capacities(snapshot, file) {
		if c.CPU > 0 {
			cores[id] = c.CPU
		}
	}
	return cores
}

func (s *Session) brokerSets() (map[string][]int32, error) {
	settings := s.Settings.Load
	if settings.BrokerSetsFile != "" {
		return capacity.ReadSets(settings.BrokerSetsFile)
	}
	var sets []capacity.Set
	for _, set := range settings.BrokerSets {
		sets = append(sets, capacity.Set(set))
	}
	index, err := capacity.IndexSets(sets)
	if err != nil {
		return nil, fault.Refuse("broker-sets: %w", err)
	}
	return index, nil
}
