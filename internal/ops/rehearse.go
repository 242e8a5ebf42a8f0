package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Rehearsal is what running a plan would do, as a model of the cluster tells it.
type Rehearsal struct {
	// Partitions counts those that change, and Done those of them that got there.
	Partitions int   `json:"partitions"`
	Done       int   `json:"done"`
	Bytes      int64 `json:"bytes"`
	// Seconds is unknown where sizes are.
	Seconds    cluster.Optional[float64] `json:"seconds,omitzero"`
	Throttle   units.Rate                `json:"throttle_bytes_per_sec"`
	Bottleneck *Bottleneck               `json:"bottleneck"`
	Disks      []DiskPeak                `json:"disks"`
	Brokers    []BrokerChange            `json:"brokers"`
	Warnings   []string                  `json:"warnings"`
	// Trouble says why the run would not finish, or is "".
	Trouble string `json:"trouble,omitzero"`
}

// Bottleneck is the broker whose copies take longest.
type Bottleneck struct {
	Broker int32 `json:"broker"`
	// Direction is "in", "out" or "between its disks".
	Direction string `json:"direction"`
	Bytes     int64  `json:"bytes"`
}

// DiskPeak is how full one disk gets. The path is empty where the broker's directories are unknown.
type DiskPeak struct {
	Broker     int32                   `json:"broker"`
	Path       string                  `json:"path,omitzero"`
	TotalBytes cluster.Optional[int64] `json:"total_bytes,omitzero"`
	StartBytes int64                   `json:"start_bytes"`
	PeakBytes  int64                   `json:"peak_bytes"`
	EndBytes   int64                   `json:"end_bytes"`
}

// Err returns the error for a run that would not finish, or nil.
func (r *Rehearsal) Err() error {
	if r.Trouble == "" {
		return nil
	}
	return fault.Escalate("the run would not finish: %s", r.Trouble)
}

// Rehearse runs a plan on a model of the snapshot, or if that is nil of the cluster. It changes nothing.
func (s *Session) Rehearse(ctx context.Context, request ExecuteRequest, before *cluster.Snapshot) (_ *Rehearsal, err error) {
	if before == nil {
		if before, err = s.Snapshot(ctx, admin.Everything); err != nil {
			return nil, err
		}
	}
	if request.Plan == nil {
		if request.Request, err = s.restOfPending(ctx, request.Request); err != nil {
			return nil, err
		}
	}
	request.Plan = withKnownDirs(request.Plan, before)
	result := &Rehearsal{}
	model := sim.New(before, sim.Options{Start: s.Clock.Now()})
	e := &executor.Executor{Cluster: model, Store: new(state.Memory), Clock: model, Settings: s.executorSettings(before), Report: result.note}
	e.Settings.FastForward = true
	lock, release, err := e.Lock(ctx, "rehearsal")
	if err != nil {
		return nil, err
	}
	defer release()
	// With --replace, the moves that run are most likely the pending change's, of which the model has no journal.
	request.Additional = request.Additional || request.Replace
	change, err := e.Begin(ctx, lock, request.Request)
	if err == nil && change.ID != 0 {
		change, err = e.Run(ctx, lock, executor.RunOptions{})
	}
	if fault.KindOf(err) == fault.NeedsPerson {
		result.Trouble = err.Error()
	} else if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	result.Partitions, result.Done, result.Bytes, result.Throttle = change.Progress.Partitions, change.Progress.Done, change.Progress.Bytes, change.Rate
	result.measure(before, request.Plan, model, e.Settings)
	return result, nil
}

// restOfPending turns a request for the pending change into one for what is left of it.
func (s *Session) restOfPending(ctx context.Context, request executor.Request) (executor.Request, error) {
	e, err := s.Executor(ctx, nil)
	if err != nil {
		return request, err
	}
	standing, err := e.Standing(ctx)
	if err != nil {
		return request, err
	}
	if standing.Pending == nil {
		return request, fault.Refuse("%w", executor.ErrNothingPending)
	}
	queued, running, err := e.Remaining(ctx)
	if err != nil {
		return request, err
	}
	request.Plan, request.Force, request.Additional = &reassignment.Plan{Partitions: slices.Concat(queued, running)}, true, true
	if request.Rate == nil {
		request.Rate = &standing.Pending.Rate
	}
	return request, request.Plan.Normalize()
}

// withKnownDirs returns the plan without the log directories of brokers of which the snapshot shows none.
func withKnownDirs(plan *reassignment.Plan, s *cluster.Snapshot) *reassignment.Plan {
	known := &reassignment.Plan{Intent: plan.Intent, Partitions: slices.Clone(plan.Partitions)}
	for i := range known.Partitions {
		t := &known.Partitions[i]
		t.LogDirs = slices.Clone(t.LogDirs)
		for at := range t.LogDirs {
			if b := s.Broker(t.Replicas[at]); b == nil || b.LogDirs == nil {
				t.LogDirs[at] = reassignment.AnyLogDir
			}
		}
	}
	return known
}

func (r *Rehearsal) note(event executor.Event) {
	// The model starts with no journal, which says nothing of the real one.
	if event.Kind == executor.Warning && !strings.HasPrefix(event.Text, executor.NoRecord) {
		r.Warnings = append(r.Warnings, event.Text)
	}
}

func (r *Rehearsal) measure(before *cluster.Snapshot, plan *reassignment.Plan, model *sim.Cluster, settings executor.Settings) {
	record := model.Record()
	r.Brokers = brokerChanges(before, model.State().Usage())
	if !slices.ContainsFunc(plan.Partitions, func(t reassignment.Target) bool {
		p := before.Partition(t.PartitionID)
		return p != nil && p.SizeBytes.Known
	}) {
		return
	}
	r.Seconds = cluster.Known(record.Elapsed.Seconds())
	longest := 0.0
	for _, b := range record.Brokers {
		own := settings.Brokers[b.ID]
		for _, way := range []struct {
			Bottleneck
			rate units.Rate
		}{
			{Bottleneck{b.ID, "in", b.BytesIn}, own.FollowerRate},
			{Bottleneck{b.ID, "out", b.BytesOut}, own.LeaderRate},
			{Bottleneck{b.ID, "between its disks", b.LogDirBytes}, *cmp.Or(settings.LogDirRate, &r.Throttle)},
		} {
			if r.Throttle == units.NoLimit {
				way.rate = 1
			}
			if takes := float64(way.Bytes) / float64(cmp.Or(way.rate, r.Throttle)); takes > longest {
				longest, r.Bottleneck = takes, &way.Bottleneck
			}
		}
		for _, d := range b.Disks {
			if own.DiskBytes > 0 && len(b.Disks) == 1 && !d.TotalBytes.Known {
				d.TotalBytes = cluster.Known(own.DiskBytes)
			}
			r.Disks = append(r.Disks, DiskPeak{b.ID, d.Path, d.TotalBytes, d.StartBytes, d.PeakBytes, d.EndBytes})
		}
	}
}
