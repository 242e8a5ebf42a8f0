package load

import (
	"errors"
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kbal/kbal/pkg/cluster"
)

func TestMain(m *testing.M) {
	// A seed on the command line replaces this one.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func steady() *fakeLog { return &fakeLog{perSecond: 10, recordBytes: 100} }

// lifeCycles are logs that take 100 kB/s, and lose records in each way that Kafka has.
var lifeCycles = map[string]struct {
	policy       string
	segmentBytes int64
	cleanup      func(*fakeLog)
}{
	"nothing leaves":                        {"delete", 1e6, nil},
	"retention now and then":                {"delete", 25e6, retain(50e6)},
	"retention in every interval":           {"delete", 1e6, retain(50e6)},
	"retention shorter than an interval":    {"delete", 7e5, retain(1e6)},
	"retention under an unreadable policy":  {"", 7e5, retain(50e6)},
	"compaction under an unreadable policy": {"", 16e6, compact},
	"compaction":                            {"compact", 16e6, compact},
	"records deleted as they are consumed":  {"delete", 16e6, purge},
}

func TestRatesHoldWhateverLeavesTheLog(t *testing.T) {
	for name, cycle := range lifeCycles {
		setUp := func(t *testing.T) *rig {
			r := newRig(t)
			r.create("orders", cycle.policy,
				&fakeLog{perSecond: 101, recordBytes: 990, segmentBytes: cycle.segmentBytes, cleanup: cycle.cleanup})
			r.groups["billing"], r.groups["audit"] = "orders", "orders"
			r.pass(time.Hour)
			return r
		}
		verify := func(t *testing.T, s *cluster.Snapshot, coverage Coverage) {
			wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 1e5, 0.01)
			wantRate(t, "bytes out", s.Partitions[0].BytesOutPerSec, 2e5, 0.01)
			if len(coverage.Warnings) > 0 || coverage.Measured != 1 {
				t.Errorf("coverage is %+v", coverage)
			}
		}
		t.Run(name+"/stored", func(t *testing.T) {
			r := setUp(t)
			r.sample(25)
			s, coverage := r.recall()
			verify(t, s, coverage)
		})
		t.Run(name+"/on the spot", func(t *testing.T) {
			r := setUp(t)
			s := r.snapshot()
			e, err := r.monitor.Measure(t.Context(), r, s, 4*time.Minute)
			check(t, err)
			s, coverage := e.Apply()
			verify(t, s, coverage)
		})
	}
}

func TestRatesHoldUnderAnyRetention(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(t)
		log := &fakeLog{
			perSecond:   rapid.Int64Range(1, 5000).Draw(rt, "records"),
			recordBytes: rapid.Int64Range(10, 1e5).Draw(rt, "size"),
		}
		rate := log.perSecond * log.recordBytes
		log.segmentBytes = rate * rapid.Int64Range(1, 300).Draw(rt, "seconds in a segment")
		log.cleanup = retain(rate * rapid.Int64Range(1, 600).Draw(rt, "seconds retained"))
		r.create("orders", "delete", log)
		r.pass(time.Duration(rapid.IntRange(0, 900).Draw(rt, "age")) * time.Second)
		s := r.snapshot()
		e, err := r.monitor.Measure(t.Context(), r, s, time.Duration(rapid.IntRange(1, 60).Draw(rt, "length"))*4*time.Second)
		check(t, err)
		s, _ = e.Apply()
		if got := s.Partitions[0].BytesInPerSec; !got.Known || !near(got.Value, float64(rate), 0.001) {
			rt.Fatalf("bytes in are %+v, want %d", got, rate)
		}
	})
}

func TestPurgingInStepWithSamplingDoesNotInflateTheRate(t *testing.T) {
	// The log always holds 50 records, and a growing number of dead bytes, so its average looks steady.
	r := newRig(t)
	r.create("repartition", "delete", &fakeLog{perSecond: 10, recordBytes: 100, cleanup: func(l *fakeLog) {
		l.start = max(0, l.end-50)
	}})
	r.pass(5 * time.Hour)
	r.sample(1)
	wantWarning(t, r.sample(1).Warnings, "compaction or deletion hid the size of new records")
	r.sample(3)
	s, _ := r.recall()
	wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 1000, 0)
}

func TestALogThatLosesBytesInEveryIntervalIsWatchedForAMoment(t *testing.T) {
	r := newRig(t)
	// Every half minute it is purged to a point inside its last segment.
	r.create("repartition", "delete", &fakeLog{perSecond: 101, recordBytes: 100, segmentBytes: 410_000,
		cleanup: func(l *fakeLog) {
			if l.end%(30*101) == 0 {
				purge(l)
			}
		}})
	r.pass(time.Hour + 10*time.Second)
	r.sample(1)
	wantRate(t, "bytes in", r.sample(1).BytesInPerSec, 10_100, 0.001)
}

func TestSmallerRecordsInACompactedTopicAreFollowed(t *testing.T) {
	r, log := newRig(t), steady()
	r.create("profiles", "compact", log)
	r.sample(3)
	log.recordBytes = 20
	wantRate(t, "bytes in", r.sample(2).BytesInPerSec, 200, 0)
}

func TestANewLeadersSizeIsNotTakenForGrowth(t *testing.T) {
	r, log := newRig(t), steady()
	r.create("orders", "delete", log)
	r.sample(3)
	log.leader, log.segments[0].bytes = 2, 1e9
	wantRate(t, "bytes in", r.sample(1).BytesInPerSec, 1000, 0)
}

func TestAnIdlePartitionHasZeroLoad(t *testing.T) {
	r := newRig(t)
	r.create("idle", "delete", &fakeLog{})
	r.sample(3)
	s, _ := r.recall()
	wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 0, 0)
	wantRate(t, "bytes out", s.Partitions[0].BytesOutPerSec, 0, 0)
}

func TestTooFewSamplesAreReported(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	if _, coverage := r.recall(); len(coverage.Warnings) > 0 || coverage.String() != "load is not measured" {
		t.Errorf("with no samples, coverage is %+v", coverage)
	}
	if needed := r.sample(2).SamplesNeeded; needed != 1 {
		t.Errorf("%d more samples are needed, want 1", needed)
	}
	s, coverage := r.recall()
	wantUnknown(t, "bytes in", s.Partitions[0].BytesInPerSec)
	wantWarning(t, coverage.Warnings, "too few samples to tell the load: a window of 10m needs 3, and the fullest has 2")

	r.create("young", "delete", steady())
	r.sample(2)
	s, coverage = r.recall()
	wantRate(t, "orders", s.Partitions[0].BytesInPerSec, 1000, 0)
	wantUnknown(t, "young", s.Partitions[1].BytesInPerSec)
	wantWarning(t, coverage.Warnings, "load is unknown for 1 partition (young-0): too few samples")
	if got, want := coverage.String(), "load covers 50% of 2 partitions, from 3m of samples in 1 window"; got != want {
		t.Errorf("coverage reads %q, want %q", got, want)
	}
}

func TestAnOffsetThatResetsIsReportedAndSkipped(t *testing.T) {
	r, log := newRig(t), steady()
	r.create("orders", "delete", log)
	r.sample(4)
	log.end, log.segments = 0, nil
	sampled := r.sample(1)
	wantWarning(t, sampled.Warnings, "(orders-0): the end offset was reset to an earlier one")
	wantWarning(t, sampled.Resets, "(orders-0): the end offset was reset to an earlier one")
	wantUnknown(t, "the interval's bytes in", sampled.BytesInPerSec)
	r.sample(1)
	s, _ := r.recall()
	wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 1000, 0)
}

func TestAGroupThatRewindsIsReportedAndSkipped(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	r.groups["billing"] = "orders"
	r.sample(4)
	r.lag["billing"] = 2000
	sampled := r.sample(1)
	wantWarning(t, sampled.Warnings,
		"bytes out are unknown for 1 partition (orders-0): a consumer group's offset was reset")
	wantRate(t, "the interval's bytes in", sampled.BytesInPerSec, 1000, 0)
	s, _ := r.recall()
	wantRate(t, "bytes out", s.Partitions[0].BytesOutPerSec, 1000, 0)
}

func TestANewGroupsFirstCommitIsNotTraffic(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	r.groups["billing"] = "orders"
	r.sample(4)
	r.groups["audit"] = "orders"
	wantRate(t, "bytes out", r.sample(1).BytesOutPerSec, 1000, 0)
	wantRate(t, "bytes out", r.sample(1).BytesOutPerSec, 2000, 0)
}

func TestARecreatedTopicStartsAfresh(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	r.sample(14)
	// Its offsets are past the old ones by the next sample, so only its id shows that it is a new topic.
	r.create("orders", "delete", &fakeLog{perSecond: 500, recordBytes: 100})
	const cause = "(orders-0): the topic was deleted and created again"
	s, coverage := r.recall()
	wantUnknown(t, "bytes in before a sample", s.Partitions[0].BytesInPerSec)
	wantWarning(t, coverage.Warnings, cause)

	wantWarning(t, r.sample(1).Warnings, cause)
	r.sample(2)
	s, coverage = r.recall()
	wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 50_000, 0.001)
	wantWarning(t, coverage.Warnings, "topic orders was deleted and created again, so earlier samples are left out")
}

func TestAPartitionWithoutALeaderIsUnknown(t *testing.T) {
	r, dark := newRig(t), steady()
	r.create("orders", "delete", steady(), dark)
	dark.leader = cluster.NoLeader
	wantWarning(t, r.sample(3).Warnings, "some offsets are missing: leader not available")
	s, coverage := r.recall()
	wantRate(t, "orders-0", s.Partitions[0].BytesInPerSec, 1000, 0)
	wantUnknown(t, "orders-1", s.Partitions[1].BytesInPerSec)
	wantWarning(t, coverage.Warnings, "(orders-1): no leader told size and offsets")
}

func TestUnreadableGroupsLeaveOnlyBytesOutUnknown(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	r.commitsErr = errors.New("not authorized")
	wantWarning(t, r.sample(3).Warnings, "bytes out are not measured: not authorized")
	s, coverage := r.recall()
	wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 1000, 0)
	wantUnknown(t, "bytes out", s.Partitions[0].BytesOutPerSec)
	wantWarning(t, coverage.Warnings, "consumer groups could not be read")
}

func TestWindowsAreAveragedAndThenForgotten(t *testing.T) {
	r, log := newRig(t), steady()
	r.create("orders", "delete", log)
	r.sample(11)
	log.perSecond = 30
	r.sample(10)
	s, _ := r.recall()
	// The sample at the twentieth minute is alone in a third window, which does not count yet.
	wantRate(t, "the mean", s.Partitions[0].BytesInPerSec, (10*1000+9*3000)/19.0, 0.001)

	r.sample(40)
	s, _ = r.recall()
	wantRate(t, "the mean later", s.Partitions[0].BytesInPerSec, 3000, 0.001)

	r.pass(time.Hour)
	s, coverage := r.recall()
	wantUnknown(t, "the mean after sampling stopped", s.Partitions[0].BytesInPerSec)
	wantWarning(t, coverage.Warnings, "load samples are stale: the last was taken 1h ago")
}

func TestASampleRightAfterAnotherIsNotRecorded(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	r.sample(1)
	if sampled, err := r.monitor.Sample(t.Context(), r); err != nil || sampled.Recorded {
		t.Errorf("got %+v, %v", sampled, err)
	}
}

func TestAClockThatWasAheadDoesNotStopSampling(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	r.now = epoch.AddDate(1, 0, 0)
	r.sample(12)
	r.now = epoch
	wantWarning(t, r.sample(1).Warnings, "in the future")
	r.sample(2)
	s, coverage := r.recall()
	wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 1000, 0)
	if coverage.Windows != 1 {
		t.Errorf("%d windows count, want only the new one", coverage.Windows)
	}
}
