package kafka

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestVotersAreJudgedByTheControllersOwnClock(t *testing.T) {
	voter := func(id int32, end, caughtUp int64) kmsg.DescribeQuorumResponseTopicPartitionReplicaState {
		return kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
			ReplicaID: id, LogEndOffset: end, LastFetchTimestamp: caughtUp, LastCaughtUpTimestamp: caughtUp,
		}
	}
	type voters = []kmsg.DescribeQuorumResponseTopicPartitionReplicaState
	for name, c := range map[string]struct {
		voters voters
		want   string
	}{
		"one lags": {voters{voter(3, 50, 7999), voter(1, 50, 1e4), voter(2, 49, 8000)}, "[{1 true} {2 true} {3 false}]"},
		"no fetch": {voters{voter(1, 50, 1e12), voter(2, -1, -1)}, "[{1 true} {2 false}]"},
		"no times": {voters{voter(1, 51, -1), voter(2, 50, -1), voter(3, 49, -1)}, "[{1 true} {2 true} {3 false}]"},
	} {
		quorum := &kmsg.DescribeQuorumResponseTopicPartition{LeaderID: 1, HighWatermark: 50, CurrentVoters: c.voters}
		got := controllersOf(quorum)
		if got.Active != 1 || fmt.Sprint(got.Voters) != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}
