package executor

import (
	"cmp"
	"context"
	"slices"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Request asks for a change.
type Request struct {
	// Plan is normalized. Nil means the pending change.
	Plan *reassignment.Plan
	// Origin is Person unless it is given.
	Origin  Origin
	Purpose Purpose
	Reason  string
	Lost    []int32
	// A nil rate is that of the settings for a new change, and its own for one that is resumed.
	Rate, LogDirRate *units.Rate
	// Additional allows others' moves to run alongside.
	Additional bool
	// Replace drops the queued moves of a pending change, and takes over those in flight.
	Replace bool
	// Force allows a replication factor to fall although the plan did not ask for that.
	Force bool
}

// Begin checks a plan and records it as the pending change, or takes that up again if it is the same plan.
// It changes nothing in the cluster. A plan with nothing to move is not recorded: see Settle.
func (e *Executor) Begin(ctx context.Context, lock state.Lock, r Request) (Change, error) {
	r.Origin = cmp.Or(r.Origin, Person)
	if r.Plan != nil && len(r.Plan.Partitions) == 0 {
		return Change{State: Done}, nil
	}
	j, pendingPlan, err := e.openJournal(ctx, lock)
	if err != nil {
		return Change{}, err
	}
	orders, err := loadControls(ctx, e.Store)
	if err != nil {
		return Change{}, err
	}
	pending := j.Pending
	if _, ok := orders.about(cancelKey, pending); ok {
		pending.State = Cancelling
	}
	switch {
	case pending == nil && r.Plan == nil:
		return Change{}, fault.Refuse("%w", ErrNothingPending).WithHint("make a plan with kbal plan > reassign.json, and name it: kbal execute reassign.json")
	case pending == nil, r.Plan != nil && pending.State == Cancelling:
	case r.Plan == nil || r.Plan.Fingerprint() == pending.Fingerprint:
		return e.resume(ctx, lock, j, r)
	case !r.Replace:
		p := pending.Progress
		return Change{}, fault.Refuse("%w: change %d has %d of %s done", ErrPending, pending.ID, p.Done, words.Count(p.Partitions, "partition")).
			WithHint("finish it with kbal execute (and no file), stop it with kbal cancel, or add --replace")
	}
	return e.beginNew(ctx, lock, j, pendingPlan, r)
}

func (e *Executor) resume(ctx context.Context, lock state.Lock, j *journal, r Request) (Change, error) {
	change := j.Pending
	if r.Origin == Person {
		change.LastGain = e.Clock.Now().UTC()
		if change.State == Held {
			change.State = Pending
		}
	}
	if r.LogDirRate != nil {
		change.LogDirRate = (*int64)(r.LogDirRate)
	}
	if r.Rate != nil {
		change.setRate(*r.Rate)
		if err := e.Store.Delete(ctx, rateKey); err != nil {
			return Change{}, err
		}
	}
	return change.Change, saveJournal(ctx, lock, j)
}

func (e *Executor) beginNew(ctx context.Context, lock state.Lock, j *journal, pendingPlan *storedPlan, r Request) (Change, error) {
	s, err := e.Cluster.Snapshot(ctx, admin.Everything)
	if err != nil {
		return Change{}, err
	}
	earlier, err := e.lastRun(ctx, r.Plan.Fingerprint())
	if err != nil {
		return Change{}, err
	}
	d := newDraft(s, r.Plan, j.Pending, pendingPlan)
	unrecorded := earlier == nil && j.Pending == nil
	c := checker{draft: d, request: r, settings: e.Settings, resuming: unrecorded && d.begun()}
	if err := c.check(); err != nil {
		return Change{}, err
	}
	d.inherit()
	if d.record.Progress.Done == d.record.Progress.Partitions && j.Pending == nil {
		return Change{State: Done}, nil
	}
	change := &d.record
	change.Origin, change.Purpose, change.Reason, change.Lost = r.Origin, r.Purpose, r.Reason, r.Lost
	change.setRate(*cmp.Or(r.Rate, &e.Settings.Rate))
	change.LogDirRate = (*int64)(cmp.Or(r.LogDirRate, e.Settings.LogDirRate))
	if err := e.Cluster.CheckRights(ctx, d.needs()); err != nil {
		return Change{}, err
	}
	for _, warning := range c.warnings() {
		e.tell(Warning, "%s", warning)
	}
	if unrecorded && j.adoptEarlierRun(s, d.moves) {
		e.tell(Warning, adoptedText)
	}
	err = e.record(ctx, lock, j, d)
	return change.Change, err
}

// record stores a draft as the pending change, in place of any other.
func (e *Executor) record(ctx context.Context, lock state.Lock, j *journal, d *draft) (err error) {
	change, now := &d.record, e.Clock.Now().UTC()
	if change.ID, err = nextID(ctx, lock); err != nil {
		return unwritable(err)
	}
	change.Started, change.LastGain = now, now
	if err := savePacked(ctx, lock, planKey(change.ID), storedPlan{Intent: d.plan.Intent, Moves: d.moves}); err != nil {
		return unwritable(err)
	}
	if old := j.Pending; old != nil {
		ended := Replaced
		if old.State == Cancelling {
			ended = Cancelled
		}
		if err := archive(ctx, lock, old, ended, now); err != nil {
			return err
		}
		e.tell(Note, "change %d replaces change %d, whose queued moves are dropped", change.ID, old.ID)
	}
	j.Pending = change
	return saveJournal(ctx, lock, j)
}

// draft is a change that is not recorded yet.
type draft struct {
	seen *cluster.Snapshot
	plan *reassignment.Plan
	// moves starts with the plan's entries, in their order.
	moves  []move
	record record
	// replaced is the pending change, if any, and own holds its moves in flight.
	replaced *record
	own      map[cluster.PartitionID]ownMove
}

type ownMove struct {
	*move
	index int
	undo  bool
}

func newDraft(s *cluster.Snapshot, plan *reassignment.Plan, replaced *record, replacedPlan *storedPlan) *draft {
	d := &draft{seen: s, plan: plan, replaced: replaced, own: map[cluster.PartitionID]ownMove{}}
	d.record.State, d.record.Fingerprint = Pending, plan.Fingerprint()
	if replaced != nil {
		for _, i := range replaced.Flying {
			mv := &replacedPlan.Moves[i]
			d.own[mv.PartitionID] = ownMove{mv, i, replaced.State == Cancelling || slices.Contains(replaced.Undoing, i)}
		}
	}
	l := newLook(s, nil, false)
	d.moves = make([]move, 0, len(plan.Partitions))
	for _, target := range plan.Partitions {
		p := find(s, &target)
		mv := d.survey(target, p)
		flying := p != nil && (movingTo(p, mv.Replicas) || mv.Supersedes != nil || (restsAt(p, mv.Replicas) && l.copyingBetweenDirs(&target)))
		d.add(mv, p, flying)
	}
	return d
}

// survey completes a plan's entry with what the cluster shows.
func (d *draft) survey(target reassignment.Target, p *cluster.Partition) move {
	mv := move{Target: target}
	if p == nil {
		mv.From = target.Replicas
		if target.From != nil {
			mv.From = target.From
		}
		return mv
	}
	mv.Bytes, mv.TopicID = p.SizeBytes.Value, d.seen.Topic(target.Topic).ID
	switch own, isOwn := d.own[target.PartitionID]; {
	case isOwn && movingTo(p, own.Replicas):
		if mv.From = own.From; !slices.Equal(own.Replicas, target.Replicas) {
			mv.Supersedes = own.Replicas
		}
	case movingTo(p, target.Replicas) && !sameBrokers(target.From, p.Original()):
		mv.From = p.Original()
	case target.From == nil || !slices.Equal(p.Target(), target.Replicas):
		mv.From = p.Target()
	}
	if slices.ContainsFunc(target.Replicas, func(id int32) bool { return target.LogDirOn(id) != "" }) {
		for _, broker := range mv.From {
			dir := p.LogDirOn(broker)
			if !d.seen.Alive(broker) {
				// Kafka's own plans name the directories that replicas are in, and a dead broker cannot tell otherwise.
				dir = target.LogDirOn(broker)
			}
			mv.FromDirs = append(mv.FromDirs, dir)
		}
	} else {
		mv.LogDirs = nil
	}
	return mv
}

func (d *draft) add(mv move, p *cluster.Partition, flying bool) {
	i, progress := len(d.moves), &d.record.Progress
	d.moves = append(d.moves, mv)
	if mv.unchanged() {
		return
	}
	bytes := mv.Bytes * int64(len(mv.copies()))
	progress.Partitions++
	progress.Bytes += bytes
	switch {
	case flying:
		d.record.Flying = append(d.record.Flying, i)
		progress.Running++
	case p != nil && arrived(&mv.Target, p):
		d.record.Arrived.add(i)
		progress.Done++
		progress.BytesCopied += bytes
	default:
		progress.Queued++
	}
	progress.BytesLeft = progress.Bytes - progress.BytesCopied
}

// begun reports whether some run has started on the plan already.
func (d *draft) begun() bool { return d.record.Progress.Running+d.record.Progress.Done > 0 }

// inherit takes over the replaced change's moves in flight that the plan does not name, so that they stay throttled.
func (d *draft) inherit() {
	if d.replaced == nil {
		return
	}
	var inherited []ownMove
	for id, own := range d.own {
		_, named := slices.BinarySearchFunc(d.plan.Partitions, id, func(t reassignment.Target, id cluster.PartitionID) int { return t.Compare(id) })
		p := find(d.seen, &own.Target)
		switch {
		case p == nil:
		case arrived(&own.Target, p):
			d.replaced.Arrived.add(own.index)
			d.replaced.Progress.Done++
		case !named && (!restsAt(p, own.From) || slices.Equal(own.From, own.Replicas)):
			inherited = append(inherited, own)
		}
	}
	slices.SortFunc(inherited, func(a, b ownMove) int { return a.index - b.index })
	for _, own := range inherited {
		mv := *own.move
		mv.Inherited = true
		if own.undo {
			d.record.Undoing = append(d.record.Undoing, len(d.moves))
		} else {
			// A rollback of the replaced change then covers the move, if it does arrive.
			d.replaced.Arrived.add(own.index)
		}
		d.add(mv, nil, true)
	}
}

// needs returns the rights that the change takes.
func (d *draft) needs() admin.Needs {
	var needs admin.Needs
	for i := range d.moves {
		if mv := &d.moves[i]; !mv.unchanged() && find(d.seen, &mv.Target) != nil {
			needs.Topics = append(needs.Topics, mv.Topic)
			needs.Throttle = needs.Throttle || (d.record.Rate != units.NoLimit && mv.copies() != nil)
		}
	}
	slices.Sort(needs.Topics)
	needs.Topics = slices.Compact(needs.Topics)
	return needs
}
