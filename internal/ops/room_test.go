package ops

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

var roomSeeds = flag.Uint64("room-seeds", 40, "how many clusters TestEveryPlanRunsWithinItsDisks generates")

const mib = 1 << 20

type dirID struct {
	broker int32
	path   string
}

// trueDisk is a volume as it was generated, which kbal has to work out from the snapshot and the settings.
type trueDisk struct {
	dirs        []dirID
	total, used int64
}

// fullCluster is a generated cluster whose disks are nearly full, shared, uneven or fresh.
type fullCluster struct {
	*rand.Rand
	snapshot *cluster.Snapshot
	settings *config.Settings
	disks    map[dirID]*trueDisk
}

// The ways in which kbal learns the size of the disks.
const (
	sizesFromKafka = iota
	sizesFromFile
	sizesFromConfig
)

func generateFullCluster(t *testing.T, seed uint64) *fullCluster {
	c := &fullCluster{
		Rand: rand.New(rand.NewPCG(seed, 1)), snapshot: &cluster.Snapshot{},
		settings: config.Defaults(), disks: map[dirID]*trueDisk{},
	}
	source := max(sizesFromKafka, c.IntN(5)-2)
	disks := c.addBrokers(source)
	c.addPartitions()
	var entries []string
	for i := range c.snapshot.Brokers {
		b := &c.snapshot.Brokers[i]
		// The file names one directory that no broker has.
		sizes := []string{`"/absent":"900000"`}
		for _, disk := range disks[b.ID] {
			c.size(disk, source == sizesFromKafka)
			sizes = append(sizes, fmt.Sprintf(`%q:"%d"`, disk.dirs[0].path, disk.total/mib))
		}
		entries = append(entries, fmt.Sprintf(
			`{"brokerId":"%d","capacity":{"DISK":{%s},"CPU":"100","NW_IN":"1","NW_OUT":"1"}}`, b.ID, strings.Join(sizes, ",")))
		if source == sizesFromConfig {
			c.settings.Brokers = append(c.settings.Brokers, config.Broker{ID: b.ID, Disk: units.Bytes(disks[b.ID][0].total)})
		}
	}
	if source == sizesFromFile {
		c.settings.Load.CapacityFile = filepath.Join(t.TempDir(), "capacity.json")
		text := `{"brokerCapacities":[` + strings.Join(entries, ",") + `]}`
		if err := os.WriteFile(c.settings.Load.CapacityFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := c.snapshot.Normalize(); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *fullCluster) addBrokers(source int) map[int32][]*trueDisk {
	disks, racks, mostDisks := map[int32][]*trueDisk{}, 1+c.IntN(3), 1+c.IntN(3)
	if source == sizesFromConfig {
		mostDisks = 1
	}
	for id := range int32(4 + c.IntN(3)) {
		b := cluster.Broker{ID: id, Rack: fmt.Sprint("rack-", int(id)%racks)}
		for range 1 + c.IntN(mostDisks) {
			disk := &trueDisk{}
			// Broker 0 may be empty, and nothing shows that empty directories share a volume.
			for shared := true; shared; shared = source == sizesFromKafka && id > 0 && c.IntN(4) == 0 {
				dir := dirID{id, fmt.Sprint("/d", len(b.LogDirs))}
				b.LogDirs, disk.dirs, c.disks[dir] = append(b.LogDirs, cluster.LogDir{Path: dir.path}), append(disk.dirs, dir), disk
			}
			disks[id] = append(disks[id], disk)
		}
		c.snapshot.Brokers = append(c.snapshot.Brokers, b)
	}
	return disks
}

func (c *fullCluster) addPartitions() {
	holders, spread := c.snapshot.Brokers[c.IntN(2):], []int64{1, 2000, 8000}[c.IntN(3)]
	for topic := range 2 + c.IntN(4) {
		rf, start := 1+c.IntN(3), c.IntN(len(holders))
		for number := range int32(4 + c.IntN(12)) {
			size := (1000 + c.Int64N(spread)) * mib
			p := cluster.Partition{
				PartitionID: cluster.PartitionID{Topic: fmt.Sprint("t", topic), Number: number}, SizeBytes: cluster.Known(size),
			}
			first := start + c.IntN(len(holders)-1)
			for r := range rf {
				b := holders[(first+r)%len(holders)]
				dir, bytes := b.LogDirs[c.IntN(len(b.LogDirs))].Path, size+int64(r)*(c.Int64N(200)-100)*mib
				p.Replicas, p.LogDirs = append(p.Replicas, b.ID), append(p.LogDirs, dir)
				p.ReplicaBytes = append(p.ReplicaBytes, cluster.Known(bytes))
				c.disks[dirID{b.ID, dir}].used += bytes
			}
			p.Leader, p.ISR = cluster.Known(p.Replicas[0]), p.Replicas
			c.snapshot.Partitions = append(c.snapshot.Partitions, p)
		}
	}
}

// size chooses how large a disk is. The empty ones are all alike.
func (c *fullCluster) size(disk *trueDisk, reported bool) {
	otherFiles := int64(300 * mib)
	if disk.total = 30_000 * mib; disk.used > 0 || len(disk.dirs) > 1 {
		otherFiles = (1 + c.Int64N(2000)) * mib
		share := []float64{0.5, 0.7, 0.78, 0.8, 0.82, 0.83, 0.84, 0.9}[c.IntN(8)]
		disk.total = int64(float64(disk.used+otherFiles)/share) / mib * mib
	}
	if !reported {
		return
	}
	disk.used += otherFiles
	for _, id := range disk.dirs {
		dir := c.snapshot.Broker(id.broker).LogDir(id.path)
		dir.TotalBytes, dir.UsableBytes = cluster.Known(disk.total), cluster.Known(disk.total-disk.used)
	}
}

// request chooses one of the jobs that move data, and for a repair kills a broker.
func (c *fullCluster) request(t *testing.T) (o planner.Options) {
	last := &c.snapshot.Brokers[len(c.snapshot.Brokers)-1]
	switch c.IntN(9) {
	case 0:
		o.RemoveBrokers = []int32{last.ID}
	case 1:
		o.Strategy, last.Down, last.LogDirs = planner.Repair, true, nil
		for i := range c.snapshot.Partitions {
			if p := &c.snapshot.Partitions[i]; slices.Contains(p.Replicas, last.ID) {
				p.ISR = slices.DeleteFunc(slices.Clone(p.ISR), func(id int32) bool { return id == last.ID })
				p.Offline, p.Leader = []int32{last.ID}, cluster.Known(append(p.ISR, cluster.NoLeader)[0])
			}
		}
	case 2:
		o.ReplicationFactor, o.Topics = 3, []string{"t0"}
	case 3:
		o.Strategy = planner.RoundRobin
	case 4:
		var err error
		if o.Goals, err = planner.ParseGoals("rack", "disk", "log-dirs"); err != nil {
			t.Fatal(err)
		}
	case 5:
		o.DrainLogDirs = map[int32][]string{last.ID: {"/d0"}}
	case 6:
		c.settings.Planning.IgnoreSizes = true
	}
	return o
}

func TestEveryPlanRunsWithinItsDisks(t *testing.T) {
	var ran, tight uint64
	// On these clusters a move is turned away once, and then finds no free slot for a long time.
	seeds := []uint64{136, 255, 494}
	for seed := range *roomSeeds {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		c := generateFullCluster(t, seed)
		request := PlanRequest{Options: c.request(t)}
		s := &Session{Settings: c.settings, Clock: clock.Real{}, Log: &warningLog{}, Backend: &Backend{}, Offline: c.snapshot}
		proposal, err := s.Plan(t.Context(), request)
		if fault.KindOf(err) == fault.Refused || (err == nil && proposal.Moves+proposal.DirMoves == 0) {
			continue
		} else if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		run, err := s.Rehearse(t.Context(), ExecuteRequest{Request: executor.Request{Plan: proposal.Plan}}, c.snapshot)
		if err != nil {
			t.Errorf("seed %d: the plan is refused: %v", seed, err)
			continue
		}
		if run.Trouble != "" || run.Done != run.Partitions {
			t.Errorf("seed %d: %d of %d partitions are done: %s", seed, run.Done, run.Partitions, run.Trouble)
		}
		if warnings := strings.Join(run.Warnings, "\n"); strings.Contains(warnings, "no room") {
			t.Errorf("seed %d: a move that waits for its turn is reported: %s", seed, warnings)
		}
		ran++
		if c.checkPeaks(t, seed, run.Disks) {
			tight++
		}
	}
	t.Logf("%d plans ran, and %d filled a disk to within 1 GiB of its limit", ran, tight)
	if ran < *roomSeeds/2 || tight < *roomSeeds/4 {
		t.Error("too few of the generated plans test the limit")
	}
}

// checkPeaks fails if a copy took a disk past the limit, and reports whether one came close.
func (c *fullCluster) checkPeaks(t *testing.T, seed uint64, peaks []DiskPeak) (tight bool) {
	for _, peak := range peaks {
		disk := c.disks[dirID{peak.Broker, peak.Path}]
		if !c.snapshot.Alive(peak.Broker) {
			continue
		}
		if peak.StartBytes != disk.used {
			t.Errorf("seed %d: the model starts with %+v, and the disk is %+v", seed, peak, disk)
		}
		limit, grew := int64(0.85*float64(disk.total)), peak.PeakBytes > peak.StartBytes
		if grew && peak.PeakBytes > limit {
			t.Errorf("seed %d: %+v passes the limit of %d", seed, peak, limit)
		}
		tight = tight || (grew && peak.PeakBytes > limit-1024*mib)
	}
	return tight
}
