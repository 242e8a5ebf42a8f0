package healer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/pkg/cluster"
)

// month runs auto through simulated days of new topics, restarts and lost brokers.
type month struct {
	*world
	random *rand.Rand
	nextID int32
}

func (m *month) live() []cluster.Broker {
	return slices.DeleteFunc(m.State().Brokers, func(b cluster.Broker) bool { return b.Down })
}

func (m *month) minutes(least, most int) time.Duration {
	return time.Duration(least+m.random.IntN(most-least+1)) * time.Minute
}

// restart takes each of the brokers away in turn, for less than the grace period.
func (m *month) restart(brokers []cluster.Broker) {
	at := time.Minute
	for _, b := range brokers {
		m.After(at, func() { m.StopBroker(b.ID) })
		at += m.minutes(1, 25)
		m.After(at, func() { m.StartBroker(b.ID) })
		at += time.Minute
	}
}

// fail loses a broker for good. Some hours later a new one takes its place.
func (m *month) fail(b cluster.Broker) {
	m.StopBroker(b.ID)
	m.nextID++
	m.After(m.minutes(60, 600), func() { m.AddBroker(broker(m.nextID, rune(b.Rack[0]))) })
}

// create adds a topic on random brokers, one replica in each rack.
func (m *month) create(name string) {
	lists := make([][]int32, 3+m.random.IntN(10))
	for i := range lists {
		for _, rack := range m.random.Perm(3) {
			there := slices.DeleteFunc(m.live(), func(b cluster.Broker) bool { return b.Rack != "abc"[rack:rack+1] })
			lists[i] = append(lists[i], there[m.random.IntN(len(there))].ID)
		}
	}
	m.CreateTopic(name, small, lists...)
}

// day lets one thing happen, and runs cron until the next day. Once all has been quiet for hours it skips ahead.
func (m *month) day(n int) {
	live, end := m.live(), m.Now().Add(24*time.Hour)
	one, before, busy := live[m.random.IntN(len(live))], len(m.Record().Copies), 5*time.Hour
	restarting := false
	switch n % 5 {
	case 0, 3:
		m.create(fmt.Sprint("day", n))
	case 1:
		m.restart(live)
		restarting = true
	case 2:
		m.fail(one)
		busy = 12 * time.Hour
	case 4:
		m.restart([]cluster.Broker{one})
		restarting = true
	}
	m.must(m.cronFor(busy).Err())
	m.wantHealthy()
	if copies := m.Record().Copies[before:]; restarting && len(copies) > 0 {
		m.t.Fatalf("day %d: restarts cost %v", n, copies)
	}
	if last := m.auto(); len(last.Anomalies)+len(last.Steps)+len(last.Events) > 0 {
		m.t.Fatalf("day %d does not end quiet: %+v", n, last)
	}
	m.Advance(end.Sub(m.Now()))
}

func TestAMonthEndsBalancedAndMovesNothingBackAndForth(t *testing.T) {
	for seed := range uint64(3) {
		m := &month{world: newWorld(t, "abcabcabc", "auto: {heal: [all]}"), random: rand.New(rand.NewPCG(seed, 0)), nextID: 9}
		m.stripe("first", 18, 3, small, 1, 2, 3, 4, 5, 6, 7, 8, 9)
		// Once a partition has left a broker, it may return only to stand in for a broker that has failed since.
		held := map[admin.Replica]bool{}
		for n := range 30 {
			for p := range detector.Partitions(m.State()) {
				for _, id := range p.Replicas {
					held[admin.Replica{PartitionID: p.PartitionID, Broker: id}] = true
				}
			}
			before := m.State()
			m.ResetRecord()
			m.day(n)
			today := map[admin.Replica]bool{}
			for _, c := range m.Record().Copies {
				p := before.Partition(c.PartitionID)
				repaired := p != nil && slices.ContainsFunc(p.Replicas, func(id int32) bool { return !m.State().Alive(id) })
				if today[c.Replica] || (held[c.Replica] && !repaired) {
					t.Errorf("seed %d, day %d: %s went back to broker %d", seed, n, c.PartitionID, c.Broker)
				}
				today[c.Replica] = true
			}
		}
		var counts []int
		for _, b := range m.live() {
			counts = append(counts, m.held(b.ID))
		}
		t.Logf("seed %d ends with %v replicas on the brokers", seed, counts)
		if slices.Max(counts)-slices.Min(counts) > slices.Max(counts)/5 {
			t.Errorf("seed %d ends uneven", seed)
		}
	}
}
