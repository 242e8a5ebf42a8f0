package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/internal/state/maintenance"
	"github.com/kbal/kbal/internal/text/glob"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Question asks whether the named brokers, and those in the named racks, may stop together.
type Question struct {
	Brokers []int32
	Racks   []string
	// AllowDowntime holds globs for topics that may suffer, if they could survive no restart anyway.
	AllowDowntime []string
	// Wait is how long to poll for the answer that they may.
	Wait time.Duration
}

// Answer says whether brokers may stop. It reserves nothing.
type Answer struct {
	Time      time.Time `json:"time"`
	ClusterID string    `json:"cluster_id,omitzero"`
	Brokers   []int32   `json:"brokers"`
	// Safe says that there is no anomaly, and that nothing was unseen.
	Safe      bool               `json:"safe"`
	Anomalies []detector.Anomaly `json:"anomalies"`
	// Unseen says what kbal would have to see, and cannot.
	Unseen []string `json:"unseen"`
	Notes  []string `json:"notes"`

	unseenHint string
}

// Err returns nil if the stop is safe.
func (a *Answer) Err() error {
	switch {
	case a == nil || a.Safe:
		return nil
	case a.Anomalies != nil:
		messages := lists.Map(a.Anomalies, func(a detector.Anomaly) string { return a.Message })
		return fault.Escalate("it is not safe to stop %s: %s", words.Brokers(a.Brokers), strings.Join(messages, "; ")).
			WithHint("%s", a.Anomalies[0].Hint)
	}
	return a.UnseenErr()
}

// UnseenErr returns the error for what kbal could not see, or nil.
func (a *Answer) UnseenErr() error {
	if a == nil || a.Unseen == nil {
		return nil
	}
	return fault.Escalate("kbal cannot tell whether the stop is safe, since it cannot see %s",
		strings.Join(a.Unseen, ", nor ")).WithHint("%s", a.unseenHint)
}

// view is a reading of the cluster, with what the state told just before it.
type view struct {
	*cluster.Snapshot
	at time.Time
	// queued and running are the pending change's unfinished moves.
	queued, running []reassignment.Target
	// hidden says that topics may be missing, and picture that the snapshot comes from a file.
	hidden, picture bool
}

// controller returns the node id of the active controller, or -1.
func (v *view) controller() int32 {
	return cmp.Or(v.Controllers, &cluster.Controllers{Active: -1}).Active
}

// look reads the cluster. Some brokers are of interest: a hidden topic shows only in their log directories.
func (r *Restarter) look(ctx context.Context, interest []int32) (v *view, err error) {
	v = &view{at: r.now()}
	if v.queued, v.running, err = r.Executor.Remaining(ctx); err != nil {
		return nil, err
	}
	if v.Snapshot, err = r.Executor.Cluster.Snapshot(ctx, admin.WithControllers); err != nil {
		return nil, again(err)
	}
	unread := func(b cluster.Broker) bool {
		return !b.Down && b.LogDirs == nil && (interest == nil || slices.Contains(interest, b.ID))
	}
	if v.hidden = v.Partial; !v.hidden && slices.ContainsFunc(v.Brokers, unread) {
		seesAll, err := r.Executor.Cluster.SeesEveryTopic(ctx)
		v.hidden = !seesAll
		return v, again(err)
	}
	return v, nil
}

// Ask answers the question for the live cluster. Brokers in maintenance count as stopped.
func (r *Restarter) Ask(ctx context.Context, q Question) (answer *Answer, err error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	err = r.poll(ctx, q.Wait, func() (err error) {
		answer, _, err = r.askOnce(ctx, q)
		return cmp.Or(err, again(answer.Err()))
	})
	if ctx.Err() != nil || answer == nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return answer, nil
}

// askOnce returns no view if the cluster has refused to show one, which the answer then says.
func (r *Restarter) askOnce(ctx context.Context, q Question) (*Answer, *view, error) {
	claims, err := maintenance.Load(ctx, r.store())
	if err != nil {
		return nil, nil, err
	}
	v, err := r.look(ctx, q.interest())
	if errors.Is(err, admin.ErrDenied) || errors.Is(err, admin.ErrNoController) {
		return &Answer{
			Time: r.now().UTC(), Brokers: q.Brokers, Unseen: []string{fmt.Sprintf("the cluster (%v)", err)},
			unseenHint: cmp.Or(fault.HintOf(err), "stop nothing until a majority of the controllers is back"),
		}, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	answer, err := v.answer(q, claims.Active(v.at).Brokers())
	return answer, v, err
}

// AskOf answers the question for a picture of a cluster, in which some brokers are in maintenance.
func AskOf(s *cluster.Snapshot, q Question, inMaintenance []int32, now time.Time) (*Answer, error) {
	if q.Wait > 0 {
		return nil, fault.Refuse("--wait needs a live cluster, and --from gives only a picture of one").
			WithHint("leave --wait out, or use --bootstrap-server in place of --from")
	}
	if err := q.check(); err != nil {
		return nil, err
	}
	return (&view{Snapshot: s, at: now, hidden: s.Partial, picture: true}).answer(q, inMaintenance)
}

func (q Question) check() error {
	_, err := glob.Select(nil, q.AllowDowntime, "")
	return err
}

// interest returns the brokers that the question is about, or nil if only a snapshot can tell.
func (q Question) interest() []int32 {
	if q.Racks != nil {
		return nil
	}
	return q.Brokers
}

// answer counts the brokers in away as stopped too.
func (v *view) answer(q Question, away []int32) (*Answer, error) {
	brokers, err := v.resolve(q)
	if err != nil {
		return nil, err
	}
	away = lists.Without(away, brokers)
	found := v.judge(brokers, away, q.AllowDowntime)
	a := &Answer{
		Time: v.at.UTC(), ClusterID: v.ClusterID, Brokers: brokers, Anomalies: found.Anomalies, Unseen: found.Unseen,
	}
	if away != nil {
		a.Notes = append(a.Notes, words.BrokersAre(away)+" in maintenance, and counted as stopped")
	}
	if down := lists.Filter(brokers, func(id int32) bool { return !v.Alive(id) }); down != nil {
		a.Notes = append(a.Notes, words.BrokersAre(down)+" down already")
	}
	a.Notes = append(a.Notes, found.Notes...)
	v.addUnseen(a, q)
	a.Safe = a.Anomalies == nil && a.Unseen == nil
	return a, nil
}

func (v *view) judge(brokers, away []int32, allowDowntime []string) detector.StopFindings {
	sent := make(map[cluster.PartitionID][]int32, len(v.running))
	for _, t := range v.running {
		sent[t.PartitionID] = t.Replicas
	}
	return detector.Stopping(v.Snapshot,
		detector.StopQuestion{Stop: safety.Stop{Brokers: brokers, Away: away}, AllowDowntime: allowDowntime, Sent: sent})
}

func (v *view) addUnseen(a *Answer, q Question) {
	a.unseenHint = admin.Denied(admin.DescribeConfigs, "*").Hint()
	rackless := lists.Filter(v.Brokers, func(b cluster.Broker) bool {
		return b.Rack == "" && !b.Down && (b.Unlisted || v.picture) && !slices.Contains(a.Brokers, b.ID)
	})
	if q.Racks != nil && rackless != nil {
		a.Unseen = append(a.Unseen, "the rack of "+words.Brokers(idsOf(rackless)))
		a.unseenHint = "name the brokers with --without"
	}
	switch {
	case v.Controllers == nil && v.picture:
		a.Notes = append(a.Notes, "the KRaft quorum is not judged, since the input does not tell its voters")
	case v.Controllers == nil:
		a.Unseen = append(a.Unseen, "the KRaft quorum, which the cluster refuses to describe")
		a.unseenHint = admin.Denied(admin.Describe).Hint()
	}
	switch {
	case v.picture:
		a.unseenHint = "ask the live cluster, or give a whole file that kbal snapshot wrote"
		if v.hidden {
			a.Unseen = append(a.Unseen, "the partitions that the input leaves out")
		}
	case v.hidden:
		a.Unseen, a.unseenHint = append(a.Unseen, hiddenTopics), admin.Denied(admin.Describe, "*").Hint()
	}
}

const hiddenTopics = "the topics that this principal may not describe"

// resolve returns the brokers that the question names, and refuses a broker or a rack that the cluster lacks.
func (v *view) resolve(q Question) ([]int32, error) {
	if err := checkKnown(v.Snapshot, q.Brokers); err != nil {
		return nil, err
	}
	racks := lists.Map(v.Brokers, func(b cluster.Broker) string { return b.Rack })
	racks = lists.Without(lists.Distinct(racks), []string{""})
	if unknown := lists.Without(q.Racks, racks); unknown != nil {
		refusal := fault.Refuse("the cluster has no rack %q", unknown[0])
		if racks == nil {
			return nil, refusal.WithHint("no broker's rack is known; name the brokers with --without")
		}
		return nil, refusal.WithHint("the racks are %s", words.List(lists.Map(racks, strconv.Quote)))
	}
	inRacks := lists.Filter(v.Brokers, func(b cluster.Broker) bool { return slices.Contains(q.Racks, b.Rack) })
	return lists.Distinct(append(idsOf(inRacks), q.Brokers...)), nil
}

func checkKnown(s *cluster.Snapshot, brokers []int32) error {
	if unknown := lists.Without(brokers, idsOf(s.Brokers)); unknown != nil {
		return fault.Refuse("the cluster has no %s", words.Brokers(unknown)).
			WithHint("it has %s: see kbal brokers", words.Brokers(idsOf(s.Brokers)))
	}
	return nil
}

func idsOf(brokers []cluster.Broker) []int32 {
	return lists.Map(brokers, func(b cluster.Broker) int32 { return b.ID })
}
