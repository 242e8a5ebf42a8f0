package pace

import (
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
)

const ms = time.Millisecond

func TestTheLawStepByStep(t *testing.T) {
	limits, level, now := units.Throttle{Floor: 100, Ceiling: 3000}, Level{Rate: 400}, time.Unix(0, 0)
	for i, step := range []struct {
		verdict Verdict
		used    float64
		want    units.Rate
	}{
		{Calm, 400, 800}, {Uneasy, 800, 800}, {Calm, 800, 1600},
		// The fall starts from what was used. The rate then stays under that for two steps.
		{Harm, 1000, 500}, {Calm, 500, 700}, {Calm, 700, 1000},
		// After a try that fails, it takes four.
		{GraveHarm, 1000, 250}, {Calm, 250, 500}, {Calm, 500, 700}, {Calm, 700, 700}, {Calm, 700, 1000},
		// Harm at a lower rate makes it two again.
		{Harm, 1000, 500}, {Harm, 500, 250}, {Calm, 250, 500}, {Harm, 500, 250}, {Calm, 250, 350}, {Calm, 350, 500},
		// A try counts only once the rate is used.
		{Calm, 300, 500}, {Calm, 480, 1000}, {Calm, 950, 2000}, {Calm, 0, 3000},
		{GraveHarm, 0, 187}, {Harm, 187, 100}, {NoClients, 100, 200}, {Calm, 200, 400}, {Calm, 400, 800},
	} {
		now = now.Add(Step)
		if level = level.Next(step.verdict, step.used, limits, now); level.Rate != step.want {
			t.Fatalf("step %d gives %d, want %d", i, level.Rate, step.want)
		}
	}
}

// waitFor reads one partition for a step, at the times that a meter chooses.
func waitFor(marksAt func(time.Duration) (high, end int64)) (time.Duration, bool) {
	p, start := &cluster.Partition{}, time.Unix(0, 0)
	s := &series{Partition: p}
	m := meter{watched: map[cluster.PartitionID]*series{p.PartitionID: s}}
	for now := start; now.Sub(start) < Step; now = m.nextAt {
		high, end := marksAt(now.Sub(start))
		m.take(now, marks{p.PartitionID: admin.Watermarks{High: high, End: end}}, nil)
	}
	return waitOf([]*series{s})
}

func TestTheWaitOfWrites(t *testing.T) {
	for name, c := range map[string]struct {
		marksAt     func(time.Duration) (high, end int64)
		least, most time.Duration
	}{
		"1,000 a second, each for 7 ms": {
			func(at time.Duration) (int64, int64) { return int64(at / ms), int64(at/ms) + 7 }, 7 * ms, 7 * ms},
		"a gap that stands": {func(time.Duration) (int64, int64) { return 5, 6 }, 5 * time.Second, Step},
		// Those that arrive meanwhile wait for 125 ms on average over all, and are in no log yet.
		"one write holds a connection for the second half of each second": {
			func(at time.Duration) (int64, int64) {
				if at%time.Second < 500*ms {
					return int64(at / ms), int64(at / ms)
				}
				high := int64(at.Truncate(time.Second)/ms) + 500
				return high, high + 1
			}, 60 * ms, 125 * ms},
		"a large batch each second, once caught before its replication": {
			func(at time.Duration) (int64, int64) {
				at += time.Second - roundEvery
				return 1000 * int64((at-ms)/time.Second), 1000 * int64(at/time.Second)
			}, 0, ms},
	} {
		if wait, known := waitFor(c.marksAt); !known || wait < c.least-ms/100 || wait > c.most+ms/100 {
			t.Errorf("%s: the wait is %s, want %s to %s", name, wait, c.least, c.most)
		}
	}
	if wait, known := waitFor(func(time.Duration) (int64, int64) { return 5, 5 }); known {
		t.Errorf("with no write, the wait is %s", wait)
	}
}

func TestWhichPartitionsAreRead(t *testing.T) {
	s := &cluster.Snapshot{
		Brokers: []cluster.Broker{{ID: 1}, {ID: 2}, {ID: 3}},
		Topics:  []cluster.Topic{{Name: "strict", MinISR: cluster.Known[int32](3)}},
	}
	add := func(topic string, number int32, isr ...int32) {
		s.Partitions = append(s.Partitions, cluster.Partition{
			PartitionID: cluster.PartitionID{Topic: topic, Number: number}, Replicas: []int32{1, 2, 3}, ISR: isr,
			Leader: cluster.Known[int32](1),
		})
	}
	add("alone", 0, 1)
	add("strict", 0, 1, 2)
	for number := range int32(50) {
		add("busy", number, 1, 2)
	}
	if err := s.Normalize(); err != nil {
		t.Fatal(err)
	}
	m, now := meter{survey: s}, time.Unix(0, 0)
	for scan := range int64(2) {
		read := marks{}
		for _, id := range m.wanted(now)[1] {
			read[id] = admin.Watermarks{High: scan * int64(id.Number), End: scan * int64(id.Number)}
		}
		if m.take(now, read, nil); len(read) != 50 {
			t.Fatalf("a scan reads %d partitions", len(read))
		}
		now = m.nextAt
	}
	wanted := m.wanted(now)[1]
	for _, id := range wanted {
		if id.Number < 42 {
			t.Errorf("%s is not among the busiest", id)
		}
	}
	if len(wanted) != 8 {
		t.Errorf("a round reads %v", wanted)
	}
}
