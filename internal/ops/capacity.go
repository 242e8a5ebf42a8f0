package ops

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/load/capacity"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// capacityOptions adds capacities and broker sets to a plan's options. A fault in their files holds up no repair.
func (s *Session) capacityOptions(snapshot *cluster.Snapshot, o *planner.Options) error {
	file, fileErr := s.capacityFile()
	if file != nil {
		fileErr = file.Covers(s.brokersNeedingCapacity(snapshot))
	}
	sets, setsErr := s.brokerSets()
	o.Capacities, o.BrokerSets = s.capacities(snapshot, file), sets
	s.warnOfUnsizedDirs(snapshot, o.Capacities)
	err := cmp.Or(fileErr, setsErr)
	if err != nil && o.Strategy == planner.Repair {
		s.Log.Warn(fmt.Sprintf("%v; the repair goes ahead without that", err))
		return nil
	}
	return err
}

// warnOfUnsizedDirs names the log directories that a capacity file passes over and Kafka gives no size for.
func (s *Session) warnOfUnsizedDirs(snapshot *cluster.Snapshot, capacities map[int32]planner.Capacity) {
	var unsized []string
	for _, b := range snapshot.Brokers {
		for _, dir := range b.LogDirs {
			filed := capacities[b.ID].LogDirBytes
			if filed != nil && filed[dir.Path] == 0 && !dir.Offline && dir.TotalBytes.Value <= 0 {
				unsized = append(unsized, fmt.Sprintf("%s on broker %d", dir.Path, b.ID))
			}
		}
	}
	if unsized != nil {
		s.Log.Warn(fmt.Sprintf("%s has no size for %s, so max-disk-usage does not hold there",
			s.Settings.Load.CapacityFile, words.List(unsized)))
	}
}

// diskLimits returns the limits that a plan for these brokers would keep to.
func (s *Session) diskLimits(snapshot *cluster.Snapshot) safety.Limits {
	// Planning reports a fault in the file. It must not keep anyone from stopping or finishing a change.
	file, _ := s.capacityFile()
	limits := safety.Limits{MaxUsage: float64(s.Settings.Planning.MaxDiskUsage), Capacities: map[int32]safety.Capacity{}}
	for _, b := range s.Settings.Brokers {
		limits.Capacities[b.ID] = safety.Capacity{DiskBytes: int64(b.Disk)}
	}
	for id, c := range s.capacities(snapshot, file) {
		limits.Capacities[id] = safety.Capacity{DiskBytes: c.DiskBytes, LogDirBytes: c.LogDirBytes}
	}
	return limits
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

// capacities takes each figure from the first that has it: the broker's own entry in
// the config, the capacity file, and the config's "capacity".
func (s *Session) capacities(snapshot *cluster.Snapshot, file *capacity.File) map[int32]planner.Capacity {
	usual, capacities := s.Settings.Load.Capacity, map[int32]planner.Capacity{}
	hasCores := usual.Cores > 0 ||
		slices.ContainsFunc(s.Settings.Brokers, func(b config.Broker) bool { return b.Cores > 0 })
	// Percentages and cores cannot be compared.
	dropPercent := file != nil && !file.InCores && hasCores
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
		if own.Disk == 0 && filed.LogDirBytes != nil {
			// The file's total would count directories that the broker lacks.
			c.DiskBytes, c.LogDirBytes = 0, filed.LogDirBytes
		}
		if c.DiskBytes > 0 || c.LogDirBytes != nil || c.NetworkInBytesPerSec+c.NetworkOutBytesPerSec+c.CPU > 0 {
			capacities[b.ID] = c
		}
	}
	return capacities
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
