package ingest

import (
	"bytes"

	"github.com/kbal/kbal/pkg/cluster"
)

// movesScanner reads the output of kafka-reassign-partitions --list.
type movesScanner struct{ *scanner }

func (s movesScanner) record() bool {
	if s.accept("No partition reassignments found") {
		s.report(movesForm).marksMoves = true
		return true
	}
	if s.accept("Current partition reassignments:") {
		r := s.report(movesForm)
		if r.marksMoves = true; s.done() {
			s.cutShortList(r)
		}
		return true
	}
	name, ok := bytes.CutSuffix(s.word(), []byte{':'})
	if !ok {
		return false
	}
	id, ok := splitPartitionName(string(name))
	if !ok || (!s.lookingAt("replicas:") && (s.found(movesForm) == nil || !s.endsWithin("replicas:"))) {
		return false
	}
	id.Topic = s.name([]byte(id.Topic))
	s.move(s.report(movesForm), &cluster.Partition{PartitionID: id})
	return true
}

// move reads "replicas: 1,3,2. adding: 3. removing: 2.", where an empty list is left out.
func (s movesScanner) move(r *report, p *cluster.Partition) {
	whole := true
	list := func(key string) []int32 {
		if !s.accept(key) {
			return nil
		}
		ids := s.ids()
		whole = whole && len(ids) > 0 && s.accept(".")
		return ids
	}
	p.Replicas, p.Adding, p.Removing = list("replicas:"), list("adding:"), list("removing:")
	if !whole || p.Replicas == nil || s.endsWithin("adding:", "removing:") {
		s.cutShortList(r)
		return
	}
	s.add(r, p, "replicas:")
	if p.Removing == nil && s.unterminated() {
		s.mayBeCutShort(p)
	}
}

func (s movesScanner) cutShortList(r *report) {
	r.marksMoves = false
	s.cutShort(r)
}
