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
func capacityOptions(s *Session, snapshot *cluster.Snapshot, o *planner.Options) error {
	file, fileErr := capacityFile(s.Settings)
	if file != nil {
		fileErr = file.Covers(brokersNeedingCapacity(s.Settings, snapshot))
	}
	sets, setsErr := brokerSets(&s.Settings.Load)
	o.Capacities, o.BrokerSets = capacities(s.Settings, snapshot, file), sets
	warnOfUnsizedDirs(s, snapshot, o.Capacities)
	err := cmp.Or(fileErr, setsErr)
	if err != nil && o.Strategy == planner.Repair {
		s.Log.Warn(fmt.Sprintf("%v; the repair goes ahead without that", err))
		return nil
	}
	return err
}

// warnOfUnsizedDirs names the log directories that a capacity file passes over and Kafka gives no size for.
func warnOfUnsizedDirs(s *Session, snapshot *cluster.Snapshot, capacities map[int32]planner.Capacity) {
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
func diskLimits(s *config.Settings, snapshot *cluster.Snapshot) safety.Limits {
	// Planning reports a fault in the file. It must not keep anyone from stopping or finishing a change.
	file, _ := capacityFile(s)
	limits := safety.Limits{MaxUsage: float64(s.Planning.MaxDiskUsage), Capacities: map[int32]safety.Capacity{}}
	for _, b := range s.Brokers {
		limits.Capacities[b.ID] = safety.Capacity{DiskBytes: int64(b.Disk)}
	}
	for id, c := range capacities(s, snapshot, file) {
		limits.Capacities[id] = safety.Capacity{DiskBytes: c.DiskBytes, LogDirBytes: c.LogDirBytes}
	}
	return limits
}

// capacityFile returns nil if none is configured.
func capacityFile(s *config.Settings) (*capacity.File, error) {
	if s.Load.CapacityFile == "" {
		return nil, nil
	}
	return capacity.Read(s.Load.CapacityFile)
}

// brokersNeedingCapacity returns the live brokers of whose capacity the config says nothing.
func brokersNeedingCapacity(s *config.Settings, snapshot *cluster.Snapshot) (ids []int32) {
	for _, b := range snapshot.Brokers {
		if !b.Down && ownCapacity(s, b.ID) == (config.Capacity{}) && s.Load.Capacity == (config.Capacity{}) {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

func ownCapacity(s *config.Settings, id int32) config.Capacity {
	for _, b := range s.Brokers {
		if b.ID == id {
			return config.Capacity{Disk: b.Disk, NetworkIn: b.NetworkIn, NetworkOut: b.NetworkOut, Cores: b.Cores}
		}
	}
	return config.Capacity{}
}

// capacities takes each figure from the first that has it: the broker's own entry in
// the config, the capacity file, and the config's "capacity".
func capacities(s *config.Settings, snapshot *cluster.Snapshot, file *capacity.File) map[int32]planner.Capacity {
	usual, capacities := s.Load.Capacity, map[int32]planner.Capacity{}
	hasCores := usual.Cores > 0 ||
		slices.ContainsFunc(s.Brokers, func(b config.Broker) bool { return b.Cores > 0 })
	// Percentages and cores cannot be compared.
	dropPercent := file != nil && !file.InCores && hasCores
	for _, b := range snapshot.Brokers {
		own, filed := ownCapacity(s, b.ID), file.Of(b.ID)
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
func configuredCores(s *config.Settings, snapshot *cluster.Snapshot) map[int32]float64 {
	// A fault in the file is reported where capacities are needed.
	file, _ := capacityFile(s)
	if file != nil && !file.InCores {
		file = nil
	}
	cores := map[int32]float64{}
	for id, c := range capacities(s, snapshot, file) {
		if c.CPU > 0 {
			cores[id] = c.CPU
		}
	}
	return cores
}

func brokerSets(settings *config.Load) (map[string][]int32, error) {
	if settings.BrokerSetsFile != "" {
		return capacity.ReadSets(settings.BrokerSetsFile)
	}
	index, err := capacity.IndexSets(settings.BrokerSets)
	if err != nil {
		return nil, fault.Refuse("broker-sets: %w", err)
	}
	return index, nil
}
