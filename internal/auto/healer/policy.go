package healer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// Scope is a group of anomalies that auto can be allowed to heal.
type Scope string

// All stands for every other scope, and None for no scope.
const (
	Brokers Scope = "brokers"
	Disks   Scope = "disks"
	Leaders Scope = "leaders"
	Balance Scope = "balance"
	RF      Scope = "rf"
	All     Scope = "all"
	None    Scope = "none"
)

var scopes = []Scope{Brokers, Disks, Leaders, Balance, RF}

// UnmarshalText reads a scope's name.
func (s *Scope) UnmarshalText(text []byte) error {
	*s = Scope(strings.ToLower(string(text)))
	if *s != All && *s != None && !slices.Contains(scopes, *s) {
		return fault.Refuse("%q is nothing that auto can heal", text).
			WithHint("choose among brokers, disks, leaders, balance and rf, or write all or none")
	}
	return nil
}

// Policy says what may be healed, and when.
type Policy struct {
	detector.Settings
	Heal []Scope
	// AlertAfter delays notifications about anomalies that a restart can cause. HealAfter is how long a broker or disk may
	// be down before its replicas move.
	AlertAfter, HealAfter time.Duration
	// Budget limits what one run moves.
	Budget Budget
	// CoolDown is the least time between two runs that rebalance.
	CoolDown time.Duration
	// Windows limits when rebalances and changes of replication factor may run. If it is empty, there is no limit.
	Windows []Window
	// RFLinger delays a declared change of replication factor. RFBatch, unless 0, limits the topics changed in a run.
	RFLinger time.Duration
	RFBatch  int
	// Goals, if set, replaces the planning goals in a rebalance. The cluster is still judged by the planning goals.
	Goals []planner.Goal
	// Zone is the time zone of the windows and of the times in messages.
	Zone *time.Location
}

// Budget is a number of moves and bytes. A figure that is not Known is no limit.
type Budget struct{ Moves, Bytes cluster.Optional[int64] }

func (p *Policy) allows(scope Scope) bool {
	return slices.Contains(p.Heal, scope) || slices.Contains(p.Heal, All)
}

// outageAlertAfter delays notifications about down brokers, but never past the start of their repair.
func (p *Policy) outageAlertAfter() time.Duration { return min(p.AlertAfter, p.HealAfter) }

var scopeOfKind = map[detector.Kind]Scope{
	detector.BrokerDown: Brokers, detector.DiskFailed: Disks, detector.LeadersNotPreferred: Leaders,
	detector.RFMismatch: RF,
}

func scopeOf(a *detector.Anomaly) Scope {
	if a.Source == detector.LayoutSource {
		return Balance
	}
	return cmp.Or(scopeOfKind[a.Kind], None)
}

// formatTime writes a future time, with seconds only if it is near and the day only if it is far.
func (p *Policy) formatTime(t, now time.Time) string {
	layout := "15:04"
	switch ahead := t.Sub(now); {
	case ahead < time.Minute:
		layout = time.TimeOnly
	case ahead > 6*24*time.Hour:
		layout = "2006-01-02 15:04"
	case ahead > 12*time.Hour:
		layout = "Mon 15:04"
	}
	return t.In(p.Zone).Format(layout)
}

// whyOnlyRepairs says why no move other than a repair may start now, or returns "".
func (p *Policy) whyOnlyRepairs(s *cluster.Snapshot, now time.Time) string {
	if detector.Outage(s) {
		return "a broker or a disk is down"
	}
	now = now.In(p.Zone)
	var next []time.Time
	for _, w := range p.Windows {
		if w.contains(now) {
			return ""
		}
		next = append(next, w.opensAfter(now))
	}
	if len(next) == 0 {
		return ""
	}
	return "the next maintenance window opens at " + p.formatTime(slices.MinFunc(next, time.Time.Compare), now)
}

// whyNoNewPlan says why no new plan other than a repair may be made now, or returns "".
func (p *Policy) whyNoNewPlan(s *cluster.Snapshot, now time.Time) string {
	if why := p.whyOnlyRepairs(s, now); why != "" {
		return why
	}
	for partition := range detector.Partitions(s) {
		if safety.HealthOf(s, partition).UnderReplicated {
			return partition.String() + " is catching up"
		}
	}
	return ""
}
