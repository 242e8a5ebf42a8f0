package ops

import (
	"context"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/auto/healer"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// CheckResult is what is wrong with a cluster at one moment.
type CheckResult struct {
	Time      time.Time          `json:"time"`
	ClusterID string             `json:"cluster_id,omitzero"`
	Anomalies []detector.Anomaly `json:"anomalies"`
	// Notes say what was not judged, and what is under way.
	Notes []string `json:"notes"`
}

// Check runs the detectors. It changes nothing, not even auto's memory, from
// which it learns since when each anomaly has lasted. An anomaly is no error.
func (s *Session) Check(ctx context.Context) (*CheckResult, error) {
	v, err := s.view(ctx)
	if err != nil {
		return nil, err
	}
	memory, err := s.recall(ctx, nil)
	if err != nil {
		return nil, err
	}
	s.deepen(ctx, v)
	findings := detector.Detect(v.Look, memory.Memory, v.policy.Settings)
	if s.Offline != nil {
		// A saved picture does not tell when it was taken.
		for i := range findings.Anomalies {
			findings.Anomalies[i].Since = time.Time{}
		}
	}
	return &CheckResult{
		Time: findings.Memory.LookedAt, ClusterID: v.Snapshot.ClusterID,
		Anomalies: findings.Anomalies, Notes: slices.Concat(v.notes, findings.Notes),
	}, nil
}

// Err returns the error for a cluster with a critical anomaly, or nil.
func (r *CheckResult) Err() error {
	return needsPerson(slices.DeleteFunc(slices.Clone(r.Anomalies), func(a detector.Anomaly) bool { return a.Severity != detector.Critical }))
}

func needsPerson(critical []detector.Anomaly) error {
	if len(critical) == 0 {
		return nil
	}
	return fault.Escalate("%s, the first: %s", words.Count(len(critical), "critical anomaly"), critical[0].Message).WithHint("%s", critical[0].Hint)
}

// queuedRF returns the declared changes of replication factor that auto has yet to make.
func (s *Session) queuedRF(ctx context.Context, snapshot *cluster.Snapshot) ([]healer.QueuedRF, error) {
	if !slices.ContainsFunc(s.Settings.Topics, func(t config.Topic) bool { return t.ReplicationFactor > 0 }) {
		return nil, nil
	}
	policy, err := s.policy(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	memory, err := s.recall(ctx, nil)
	// The cron line may allow more than the config does.
	policy.Heal = slices.Concat(policy.Heal, memory.Heal)
	return policy.RFQueue(snapshot, memory.Open, s.Clock.Now().UTC()), err
}
