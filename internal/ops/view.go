package ops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/auto/healer"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/hook"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/textfile"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
	"github.com/kbal/kbal/pkg/reassignment"
)

const (
	memoryKey     = "auto/memory"
	memoryVersion = 1

	metricSource = "prometheus metrics"
)

// view is what check and auto know of the cluster at one moment.
type view struct {
	healer.Situation
	policy   healer.Policy
	standing executor.Standing
	notes    []string
}

// Note makes a view a Log.
func (v *view) Note(text string) { v.notes = append(v.notes, text) }

// Warn keeps a warning among the notes, since cron would mail it at every run.
func (v *view) Warn(text string) { v.Note(text) }

// noting returns a session whose log is the view's notes.
func (s *Session) noting(v *view) *Session {
	quiet := *s
	quiet.Log = v
	return &quiet
}

// view asks the cluster and the state, and nothing that can be slow: see deepen.
func (s *Session) view(ctx context.Context) (*view, error) {
	v := new(view)
	// The change is read first, so that the snapshot shows every move that it counts as done.
	unfinished, err := s.readPending(ctx, v)
	if err != nil {
		return nil, err
	}
	if v.Snapshot, err = s.Snapshot(ctx, admin.Everything); err != nil {
		return nil, err
	}
	if s.Offline == nil && !slices.ContainsFunc(v.Snapshot.Brokers, func(b cluster.Broker) bool { return !b.Down }) {
		return nil, errors.New("the cluster lists no live broker, not even the one that answered")
	}
	if v.policy, err = s.noting(v).policy(ctx, v.Snapshot); err != nil {
		return nil, err
	}
	v.Now, v.Silent = s.Clock.Now(), []string{metricSource}
	for _, d := range s.Settings.Auto.Detectors {
		v.Silent = append(v.Silent, detector.CustomSource(d.Name), new(detector.Failure(d.Name, nil)).ID())
	}
	v.Silent = append(v.Silent, new(detector.Failure(metricSource, nil)).ID())
	if v.Pending == nil {
		v.Found = strayThrottles(v.Snapshot)
	}
	for _, t := range unfinished {
		switch p := v.Snapshot.Partition(t.PartitionID); {
		case p != nil && p.Moving():
			v.Pending.Running = append(v.Pending.Running, t)
		case p != nil && !slices.Equal(p.Replicas, t.Replicas):
			v.Pending.Queued = append(v.Pending.Queued, t)
		}
	}
	return v, nil
}

// readPending notes the controls and the pending change, and returns what that has left to do.
func (s *Session) readPending(ctx context.Context, v *view) ([]reassignment.Target, error) {
	if s.Offline != nil {
		return nil, nil
	}
	e, err := s.Executor(ctx, nil)
	if err != nil {
		return nil, err
	}
	if v.standing, err = e.Standing(ctx); err != nil {
		return nil, err
	}
	// An interrupted change is the healer's to judge, since a repair supersedes it.
	controls := v.standing
	controls.Pending = nil
	if v.Bar = controls.Bar(); v.Bar != "" {
		v.notes = append(v.notes, "auto heals nothing: "+v.Bar)
	}
	change := v.standing.Pending
	if change == nil {
		return nil, nil
	}
	v.Pending = &healer.Pending{ID: change.ID, Lost: change.Lost, Held: change.State == executor.Held}
	v.Stalls = map[cluster.PartitionID]string{}
	for _, stall := range change.Stalls {
		v.Stalls[stall.PartitionID] = stall.Cause
	}
	if change.Origin == executor.Auto {
		v.Pending.Reason = change.Reason
	}
	v.notes = append(v.notes, fmt.Sprintf("change %d is %s; see kbal status", change.ID, change.State))
	queued, running, err := e.Remaining(ctx)
	return append(queued, running...), err
}

func strayThrottles(snapshot *cluster.Snapshot) []detector.Anomaly {
	var brokers []int32
	var places []string
	for _, t := range executor.Throttles(snapshot) {
		switch topic := fmt.Sprintf("topic %q", t.Topic); {
		case t.Needed:
		case t.Broker.Known && !slices.Contains(brokers, t.Broker.Value):
			brokers = append(brokers, t.Broker.Value)
		case !t.Broker.Known && !slices.Contains(places, topic):
			places = append(places, topic)
		}
	}
	if len(brokers) > 0 {
		places = slices.Insert(places, 0, words.Brokers(brokers))
	}
	if len(places) == 0 {
		return nil
	}
	return []detector.Anomaly{{
		Kind: detector.StrayThrottle, Severity: detector.Warning,
		Message: "throttles that no move needs are set on " + words.List(places),
		Hint:    "list them with kbal throttle, and remove them with kbal throttle --clear",
	}}
}

// deepen adds what depends on other systems: load, metrics and the custom
// detectors. One that fails becomes an anomaly, and what it found earlier stays open.
func (s *Session) deepen(ctx context.Context, v *view) {
	if v.needsLoad() && !detector.Outage(v.Snapshot) {
		s.addLoad(ctx, v)
	}
	detectors := s.Settings.Auto.Detectors
	found, errs := make([][]detector.Anomaly, len(detectors)), make([]error, len(detectors))
	var running sync.WaitGroup
	for i, d := range detectors {
		running.Go(func() { found[i], errs[i] = runDetector(ctx, d, v.Snapshot) })
	}
	slow, err := s.slowBrokers(ctx, v)
	running.Wait()
	v.Silent = nil
	v.take(metricSource, metricSource, slow, err)
	for i, d := range detectors {
		v.take(d.Name, detector.CustomSource(d.Name), found[i], errs[i])
	}
}

func (v *view) take(name, source string, found []detector.Anomaly, err error) {
	if err != nil {
		v.Silent, found = append(v.Silent, source), []detector.Anomaly{detector.Failure(name, err)}
	}
	v.Found = append(v.Found, found...)
}

func (v *view) needsLoad() bool {
	return v.policy.Planning.NeedsLoad() || (&planner.GoalOptions{Goals: v.policy.Goals}).NeedsLoad()
}

// addLoad fills in the load figures. The planner skips a goal that they cover too little of.
func (s *Session) addLoad(ctx context.Context, v *view) {
	loaded, _, err := s.noting(v).WithLoad(ctx, v.Snapshot, 0)
	if err != nil {
		v.Warn("balancing on load waits: " + err.Error())
		return
	}
	v.Snapshot = loaded
}

func (s *Session) slowBrokers(ctx context.Context, v *view) ([]detector.Anomaly, error) {
	if s.Offline != nil {
		return nil, nil
	}
	slow, warnings, err := s.MetricAnomalies(ctx, v.Snapshot)
	v.notes = append(v.notes, warnings...)
	var found []detector.Anomaly
	for _, a := range slow {
		found = append(found, detector.Anomaly{
			Kind: detector.SlowBroker, Subject: fmt.Sprintf("%d/%s", a.Broker, a.Metric), Severity: detector.Warning,
			Brokers: []int32{a.Broker}, Message: a.String(), Hint: a.Hint(), Source: metricSource,
		})
	}
	return found, err
}

func runDetector(ctx context.Context, d config.Detector, snapshot *cluster.Snapshot) ([]detector.Anomaly, error) {
	var input bytes.Buffer
	if err := snapshot.Write(&input); err != nil {
		return nil, err
	}
	output, err := hook.Command(d.Command).Run(ctx, &input, cmp.Or(d.Timeout, config.DefaultDetectorTimeout))
	if err == nil {
		output, err = textfile.Decode(output)
	}
	if err != nil {
		return nil, err
	}
	return detector.ParseCustom(d.Name, output)
}

// policy turns the settings and the roster into what the detectors and the healer go by.
func (s *Session) policy(ctx context.Context, snapshot *cluster.Snapshot) (p healer.Policy, err error) {
	auto := &s.Settings.Auto
	p = healer.Policy{
		Settings: detector.Settings{Imbalance: float64(auto.Imbalance), MaxPartitionBytes: int64(auto.MaxPartitionSize), StallAfter: s.Settings.Execution.GiveUpAfter},
		Heal:     convert[healer.Scope](auto.Heal), AlertAfter: auto.AlertAfter, HealAfter: auto.HealAfter,
		CoolDown: auto.CoolDown, Windows: make([]healer.Window, len(auto.Windows)), RFLinger: auto.RFLinger, RFBatch: auto.RFBatch,
	}
	// No repair is to fail for a fault in the settings that only balancing needs.
	if detector.Outage(snapshot) {
		p.Planning.Strategy = planner.Repair
	}
	if p.Planning, err = s.PlanOptions(ctx, snapshot, p.Planning); err != nil {
		return p, err
	}
	p.Budget = healer.Budget{Moves: p.Planning.MaxMoves, Bytes: p.Planning.MaxBytes}
	if auto.MaxMoves != nil {
		p.Budget.Moves = cluster.Known(*auto.MaxMoves)
	}
	if auto.MaxBytes != nil {
		p.Budget.Bytes = cluster.Known(int64(*auto.MaxBytes))
	}
	for _, t := range s.Settings.Topics {
		if t.ReplicationFactor > 0 {
			p.Declared = append(p.Declared, detector.DeclaredRF{Match: t.Match, RF: t.ReplicationFactor})
		}
	}
	for _, rule := range auto.Ignore {
		p.Ignore = append(p.Ignore, detector.Rule{Kind: detector.Kind(rule.Kind), Topic: rule.Topic, Broker: rule.Broker})
	}
	for i, text := range auto.Windows {
		if err := p.Windows[i].UnmarshalText([]byte(text)); err != nil {
			return p, err
		}
	}
	p.ConfiguredEmpty = s.configuredEmpty()
	if p.Goals, err = parseGoals(auto.Goals); err != nil {
		return p, err
	}
	p.Zone, err = auto.Zone()
	return p, err
}

// recall reads auto's memory. A damaged one counts as lost, which restarts
// every grace period, and is set aside through writer unless that is nil.
func (s *Session) recall(ctx context.Context, writer state.Records) (healer.Memory, error) {
	if s.Offline != nil {
		return healer.Memory{}, nil
	}
	store, err := s.Store(ctx)
	if err != nil {
		return healer.Memory{}, err
	}
	memory, err := state.LoadOrZero[healer.Memory](ctx, store, memoryKey, memoryVersion)
	if !errors.Is(err, state.ErrDamaged) {
		return memory, err
	}
	warning := fmt.Sprintf("%v; every grace period starts again", err)
	if writer != nil {
		kept, err := state.SetAside(ctx, writer, memoryKey, s.Clock.Now())
		if err != nil {
			return memory, err
		}
		warning += ", and the record is kept as " + kept
	}
	s.Log.Warn(warning)
	return healer.Memory{}, nil
}
