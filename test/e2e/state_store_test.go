//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/kafka"
	kafkastore "github.com/kbal/kbal/internal/kafka/store"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/state/statetest"
)

// openStore returns the store in the cluster, as one more process would open it.
func (c *testCluster) openStore() state.Store {
	c.t.Helper()
	client, err := kafka.Connect(c.t.Context(), kafka.Options{Bootstrap: strings.Split(c.bootstrap(), ",")})
	must(c.t, err)
	defer client.Close()
	store, err := client.OpenStore()
	must(c.t, err)
	c.t.Cleanup(func() { _ = store.Close() })
	return store
}

// expireLock ends the holder's session, as Kafka does after half a minute of silence.
func (c *testCluster) expireLock() {
	c.t.Helper()
	// The client may first ask a broker that has just been stopped.
	eventually(c.t, "the holder to be evicted", func() error {
		groups, err := c.adm.DescribeGroups(c.t.Context(), kafkastore.LockGroup)
		if err != nil {
			return err
		}
		return c.evict(groups[kafkastore.LockGroup])
	})
}

func (c *testCluster) lockCoordinator() int32 {
	c.t.Helper()
	found := c.adm.FindGroupCoordinators(c.t.Context(), kafkastore.LockGroup)
	must(c.t, found.Error())
	return found[kafkastore.LockGroup].NodeID
}

// placeState puts the state topic on these brokers, with the first as its leader.
func (c *testCluster) placeState(replicas ...int32) {
	c.t.Helper()
	c.reassign(kafkastore.StateTopic, [][]int32{replicas})
	c.settle(kafkastore.StateTopic, [][]int32{replicas})
}

func wantJournal(t testing.TB, records state.Records, want string) {
	t.Helper()
	if got, err := records.Get(t.Context(), "journal"); err != nil || string(got) != want {
		t.Errorf("the journal holds %q, error %v; want %q", got, err, want)
	}
}

func TestKafkaStoreKeepsTheContract(t *testing.T) {
	statetest.Run(t, func(t *testing.T) statetest.Subject {
		c := sharedCluster(t, 1, 2, 3)
		return statetest.Subject{Open: c.openStore, Expire: c.expireLock}
	})
}

func TestKafkaStoreIgnoresAWriteThatArrivesLate(t *testing.T) {
	c, ctx := sharedCluster(t, 1, 2, 3), t.Context()
	old, err := c.openStore().Lock(ctx, "old")
	must(t, err)
	must(t, old.Put(ctx, "journal", []byte("in time")))
	c.expireLock()
	next, err := c.openStore().Lock(ctx, "next")
	must(t, err)
	// This record stands for a delayed write of the first holder, whose fence is at offset 0.
	late := &kgo.Record{Topic: kafkastore.StateTopic, Key: []byte("kbal1 put 0 DELAYED journal"), Value: []byte("late")}
	must(t, c.raw.ProduceSync(ctx, late).FirstErr())
	wantJournal(t, next, "in time")
	must(t, next.Put(ctx, "other", nil))
	wantJournal(t, c.openStore(), "in time")
	must(t, errors.Join(old.Release(ctx), next.Release(ctx)))
}

func TestKafkaStoreBlamesAFailedWriteOnTheLockOnceThatIsLost(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	lock, err := c.openStore().Lock(t.Context(), "old")
	must(t, err)
	c.placeState(1, 2, 4)
	c.setConfigs(onTopic(kafkastore.StateTopic), map[string]string{"min.insync.replicas": "3"})
	c.stop(4)
	ctx, timeOut := context.WithCancelCause(t.Context())
	written := make(chan error, 1)
	go func() { written <- lock.Put(ctx, "journal", nil) }()
	c.expireLock()
	eventually(t, "the holder to notice", func() error {
		short, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if err := lock.Held(short); !errors.Is(err, state.ErrLockLost) {
			return fmt.Errorf("the lock says %w", err)
		}
		return nil
	})
	// A process that was frozen in mid-write finds on waking that the write's time is up.
	timeOut(errors.New("time is up"))
	if err := <-written; !errors.Is(err, state.ErrLockLost) || fault.KindOf(err) != fault.Unfinished {
		t.Errorf("the write gives %v", err)
	}
}

func TestKafkaStoreNeverTakesUnreadableForEmpty(t *testing.T) {
	c, ctx := sharedCluster(t, 1, 2, 3), t.Context()
	store := c.openStore()
	must(t, store.Put(ctx, "journal", []byte("kept")))
	c.awaitInSync()
	causes := map[string]string{"kbal2 of another shape": "version 2", "someone else's": "kbal did not write"}
	for key, want := range causes {
		foreign := &kgo.Record{Topic: kafkastore.StateTopic, Key: []byte(key), Value: []byte("x")}
		must(t, c.raw.ProduceSync(ctx, foreign).FirstErr())
		_, readErr := store.Get(ctx, "absent")
		for _, err := range []error{readErr, store.Put(ctx, "journal", []byte("overwritten"))} {
			if !strings.Contains(fmt.Sprint(err), want) || errors.Is(err, state.ErrNotFound) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		must(t, c.raw.ProduceSync(ctx, &kgo.Record{Topic: kafkastore.StateTopic, Key: []byte(key)}).FirstErr())
		wantJournal(t, store, "kept")
	}

	c.setConfigs(onTopic(kafkastore.StateTopic), map[string]string{"cleanup.policy": "delete"})
	if err := c.openStore().Put(ctx, "journal", nil); !strings.Contains(fault.HintOf(err), "cleanup.policy=compact") {
		t.Errorf("a topic that loses records is written to: %v", err)
	}
}

func TestKafkaStoreStartsOverAfterItsTopicIsDeleted(t *testing.T) {
	c, ctx := sharedCluster(t, 1, 2, 3), t.Context()
	store := c.openStore()
	lock, err := store.Lock(ctx, "server")
	must(t, err)
	must(t, lock.Put(ctx, "journal", []byte("old")))
	c.deleteTopics()
	if err := lock.Held(ctx); !errors.Is(err, state.ErrLockLost) {
		t.Errorf("the hold outlasts the state: %v", err)
	}
	must(t, lock.Release(ctx))
	must(t, store.Put(ctx, "roster", []byte("new")))
	if keys, err := store.List(ctx, ""); err != nil || len(keys) != 1 {
		t.Errorf("keys are %v, error %v; want only roster", keys, err)
	}
}

func TestStateInKafkaOutlivesOneBrokerAndNamesAWiderOutage(t *testing.T) {
	c, ctx := sharedCluster(t, 1, 2, 3), t.Context()
	lock, err := c.openStore().Lock(ctx, "survivor")
	must(t, err)
	first := c.lockCoordinator()
	second, third := first%3+1, (first+1)%3+1
	c.placeState(first, second, third)
	must(t, lock.Put(ctx, "journal", []byte("before")))

	c.kill(first)
	wantJournal(t, lock, "before")
	must(t, lock.Put(ctx, "journal", []byte("after")))
	if _, err := c.openStore().Lock(ctx, "rival"); !errors.Is(err, state.ErrLocked) {
		t.Errorf("a rival gets %v", err)
	}
	must(t, lock.Release(ctx))

	c.setConfigs(onTopic(offsetsTopic), map[string]string{"min.insync.replicas": "2"})
	c.stop(second)
	store, written := c.openStore(), make(chan error, 1)
	go func() { written <- store.Put(ctx, "control/pause", nil) }()
	_, err = store.Lock(ctx, "too late")
	for cause, err := range map[string]error{offsetsTopic: err, kafkastore.StateTopic: <-written} {
		t.Logf("with two brokers of three down: %v; %s", err, fault.HintOf(err))
		if !strings.Contains(fmt.Sprint(err), cause) || errors.Is(err, state.ErrLocked) ||
			!strings.Contains(fault.HintOf(err), "--state DIR") {
			t.Errorf("got %v, want a failure that names %s and the way out", err, cause)
		}
	}
	wantJournal(t, c.openStore(), "after")
}

func TestStateInKafkaNamesAHolderThatIsStillJoining(t *testing.T) {
	// Kafka's default keeps the first joiner waiting for three seconds.
	c := ownCluster(t, clusterSpec{brokers: 1, properties: []string{"group.initial.rebalance.delay.ms=3000"}})
	outcomes := make(chan error, 2)
	for range 2 {
		store := c.openStore()
		go func() {
			_, err := store.Lock(t.Context(), "kbal auto")
			outcomes <- err
		}()
	}
	first, second := <-outcomes, <-outcomes
	locked, ok := errors.AsType[*state.LockedError](errors.Join(first, second))
	if !ok || locked.Holder != "kbal auto" || (first != nil && second != nil) {
		t.Errorf("two runs at once get %v and %v", first, second)
	}
}

func TestKafkaStoreDeletesAPutThatHasYetToLand(t *testing.T) {
	c, ctx := sharedCluster(t, 1, 2, 3), t.Context()
	writer, deleter := c.openStore(), c.openStore()
	must(t, writer.Put(ctx, "journal", nil))
	c.placeState(1, 2, 3)
	must(t, errors.Join(writer.Put(ctx, "journal", nil), deleter.Put(ctx, "journal", nil)))

	// A record is invisible for as long as an in-sync follower lacks it.
	thaw := c.freeze("3")
	short, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if writer.Put(short, "control/pause", nil) == nil {
		t.Fatal("the put did not time out")
	}
	defer time.AfterFunc(time.Second, thaw).Stop()
	must(t, deleter.Delete(ctx, "control/pause"))
	must(t, writer.Put(ctx, "journal", nil))
	if _, err := writer.Get(ctx, "control/pause"); !errors.Is(err, state.ErrNotFound) {
		t.Errorf("the record outlives its deletion: %v", err)
	}
}

func TestKafkaStoreSeesADeleteThatCompactionHasRemoved(t *testing.T) {
	c, ctx := sharedCluster(t, 1, 2, 3), t.Context()
	writer, reader := c.openStore(), c.openStore()
	must(t, writer.Put(ctx, "control/pause", nil))
	_, err := reader.Get(ctx, "control/pause")
	must(t, err)
	c.setConfigs(onAllBrokers, map[string]string{"log.cleaner.backoff.ms": "100"})
	c.setConfigs(onTopic(kafkastore.StateTopic),
		map[string]string{"delete.retention.ms": "0", "segment.ms": "100", "min.cleanable.dirty.ratio": "0.0"})
	must(t, writer.Delete(ctx, "control/pause"))
	eventually(t, "compaction to remove every trace of the record", func() error {
		must(t, writer.Put(ctx, "journal", nil))
		consumer := c.client(kgo.ConsumeTopics(kafkastore.StateTopic))
		defer consumer.Close()
		if first := consumer.PollRecords(ctx, 1).Records()[0]; strings.HasSuffix(string(first.Key), "control/pause") {
			return fmt.Errorf("offset %d is %s", first.Offset, first.Key)
		}
		return nil
	})
	if _, err := reader.Get(ctx, "control/pause"); !errors.Is(err, state.ErrNotFound) {
		t.Errorf("an idle reader still has the record: %v", err)
	}
}

func TestKafkaStoreKeepsADeadlineBehindAWriteThatHangs(t *testing.T) {
	c, ctx := sharedCluster(t, 1, 2, 3), t.Context()
	store := c.openStore()
	must(t, store.Put(ctx, "journal", nil))
	c.placeState(1, 2, 3)
	must(t, store.Put(ctx, "journal", nil))
	thaw, written := c.freeze("3"), make(chan error, 1)
	go func() { written <- store.Put(ctx, "journal", nil) }()
	eventually(t, "a read to give up at its deadline", func() error {
		short, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		_, err := store.Get(short, "journal")
		if len(written) > 0 {
			t.Fatal("the read has waited for the write")
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("the read gives %w", err)
		}
		return nil
	})
	thaw()
	must(t, <-written)
}
