package volume_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kbal/kbal/internal/safety/volume"
	"github.com/kbal/kbal/pkg/cluster"
)

const gb = 1_000_000_000

func TestVolumes(t *testing.T) {
	type replica struct {
		dir   string
		bytes int64
	}
	for name, c := range map[string]struct {
		// free is what each directory of 1,000 GB reports.
		free     []int64
		replicas []replica
		want     []int
	}{
		"different free space":  {[]int64{500 * gb, 600 * gb}, []replica{{"/0", gb}, {"/1", gb}}, []int{0, 1}},
		"one volume":            {[]int64{500 * gb, 500 * gb}, []replica{{"/0", 200 * gb}, {"/1", 290 * gb}}, []int{0, 0}},
		"one volume, written":   {[]int64{500 * gb, 500*gb - 9e6}, []replica{{"/0", 500*gb + 9e6}}, []int{0, 0}},
		"one volume, one empty": {[]int64{500 * gb, 500 * gb}, []replica{{"/1", 490 * gb}}, []int{0, 0}},
		"one volume, tiny logs": {[]int64{500 * gb, 500 * gb}, []replica{{"/0", 10}, {"/1", 0}}, []int{0, 0}},
		"one volume, unplaced":  {[]int64{500 * gb, 500 * gb}, []replica{{"", 490 * gb}}, []int{0, 0}},
		"fresh disks":           {[]int64{993 * gb, 993 * gb, 993 * gb}, nil, []int{0, 1, 2}},
		"fresh, one tiny log":   {[]int64{993 * gb, 993 * gb, 993 * gb}, []replica{{"/1", 10}}, []int{0, 1, 2}},
		"twin disks":            {[]int64{gb, gb}, []replica{{"/0", 999 * gb}, {"/1", 999 * gb}}, []int{0, 1}},
		"twin disks, unplaced":  {[]int64{gb, gb}, []replica{{"", 999 * gb}, {"", 999 * gb}}, []int{0, 1}},
		"three alike, of which the used space covers two": {
			[]int64{988 * gb, 988 * gb, 988 * gb}, []replica{{"/0", 5 * gb}, {"/1", 5 * gb}, {"/2", 5 * gb}}, []int{0, 1, 2},
		},
		"a volume beside a disk": {
			[]int64{500 * gb, 100 * gb, 500 * gb}, []replica{{"/0", gb}, {"/1", 900 * gb}, {"/2", gb}}, []int{0, 1, 0},
		},
	} {
		s := &cluster.Snapshot{Brokers: []cluster.Broker{{ID: 1}}}
		b := &s.Brokers[0]
		for i, free := range c.free {
			b.LogDirs = append(b.LogDirs, cluster.LogDir{
				Path: fmt.Sprint("/", i), TotalBytes: cluster.Known[int64](1000 * gb), UsableBytes: cluster.Known(free),
			})
		}
		for _, r := range c.replicas {
			s.Partitions = append(s.Partitions,
				cluster.Partition{Replicas: []int32{1}, LogDirs: []string{r.dir}, SizeBytes: cluster.Known(r.bytes)})
		}
		if got := volume.Tally(s).Volumes(b); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
