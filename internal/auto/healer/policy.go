package healer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// Scope is something that auto can be allowed to mend.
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

// UnmarshalText reads a scope's name.
func (s *Scope) UnmarshalText(text []byte) error {
	*s = Scope(strings.ToLower(string(text)))
	if !slices.Contains([]Scope{Brokers, Disks, Leaders, Balance, RF, All, None}, *s) {
		return fault.Refuse("%q is nothing that auto can heal", text).WithHint("choose among brokers, disks, leaders, balance and rf, or write all or none")
	}
	return nil
}

// Policy says what may be healed, and when.
type Policy struct {
	detector.Settings
	Heal []Scope
	// AlertAfter is how long an anomaly that a restart can cause is kept quiet,
	// and HealAfter how long a broker or disk may be away before its replicas move.
	AlertAfter, HealAfter time.Duration
	// Budget bounds what one run moves.
	Budget Budget
	// CoolDown is the rest after a rebalance.
	CoolDown time.Duration
	// Windows are the times for rebalancing and for changing replication factors. None means always.
	Windows []Window
	// RFLinger is how long a declared change waits for others to join it, and RFBatch the most topics in a run, unless 0.
	RFLinger time.Duration
	RFBatch  int
	// Goals are those that a rebalance pursues, if not the ones that the cluster is judged by.
	Goals []planner.Goal
	// Zone is that of the windows, and of the times in messages.
	Zone *time.Location
}

// Budget is a number of moves and bytes. What is unknown has no limit.
type Budget struct{ Moves, Bytes cluster.Optional[int64] }

func (p *Policy) may(scope Scope) bool {
	return slices.Contains(p.Heal, scope) || slices.Contains(p.Heal, All)
}

// scopeOf returns the scope that mends an anomaly, or None.
func scopeOf(a *detector.Anomaly) Scope {
	switch {
	case a.Kind == detector.BrokerDown:
		return Brokers
	case a.Kind == detector.DiskFailed:
		return Disks
	case a.Kind == detector.LeadersNotPreferred:
		return Leaders
	case a.Kind == detector.RFMismatch:
		return RF
	case a.Source == detector.LayoutSource:
		return Balance
	}
	return None
}

// clockTime writes a moment to come as briefly as its distance allows.
func (p *Policy) clockTime(t, now time.Time) string {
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

// closed says why the windows allow nothing now, or returns "".
func (p *Policy) closed(now time.Time) string {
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
	return fmt.Sprintf("the next maintenance window opens at %s", p.clockTime(slices.MinFunc(next, time.Time.Compare), now))
}
