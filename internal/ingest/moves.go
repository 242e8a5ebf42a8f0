package ingest

import (
	"bytes"

	"github.com/kbal/kbal/pkg/cluster"
)

// movesRecord reads a line of kafka-reassign-partitions --list.
func (s *scanner) movesRecord() bool {
	if s.accept("No partition reassignments found") {
		s.reading(movesForm).tellsMoves = true
		return true
	}
	if s.accept("Current partition reassignments:") {
		r := s.reading(movesForm)
		if r.tellsMoves = true; s.done() {
			s.cutMoves(r)
		}
		return true
	}
	name, ok := bytes.CutSuffix(s.word(), []byte{':'})
	if !ok {
		return false
	}
	id, ok := splitPartitionName(string(name))
	if !ok || (!s.sees("replicas:") && (s.found(movesForm) == nil || !s.endsWithin("replicas:"))) {
		return false
	}
	id.Topic = s.name([]byte(id.Topic))
	s.move(s.reading(movesForm), &cluster.Partition{PartitionID: id})
	return true
}

// move reads "replicas: 1,3,2. adding: 3. removing: 2.", where an empty list is left out.
func (s *scanner) move(r *reading, p *cluster.Partition) {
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
		s.cutMoves(r)
		return
	}
	s.add(r, p, "replicas:")
	if p.Removing == nil && s.unterminated() {
		s.mayBeCutShort(p)
	}
}

func (s *scanner) cutMoves(r *reading) {
	r.tellsMoves = false
	s.cutShort(r)
}
