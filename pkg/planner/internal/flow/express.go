package flow

import "slices"

// express is a way round the phases where the brokers form a long chain, as
// they do when each partition can choose only between neighbours. There a phase
// reads every slot to deliver a few units. This graph has only the brokers, and
// only the usable moves from one broker straight to another, so a path costs no
// more than its length. What it cannot deliver is left to the phases. It is
// for soft rows only, where nothing has a cost and no cell an excess or a deficit.
type express struct {
	*network
	lanes [][]lane
	// via is the lane by which the last search entered each broker.
	via []*lane
}

// lane holds the replicas that could go from one broker to another when they were added.
type lane struct {
	from, to int32
	riders   []rider
}

// rider is a slot, and its terms at the end of its lane.
type rider struct {
	slot  int32
	terms Terms
}

// runExpress delivers what it can.
func (n *network) runExpress() {
	e := express{network: n, lanes: make([][]lane, n.Brokers), via: make([]*lane, n.Brokers)}
	for i, s := range n.order {
		if i%pollInterval == 0 && n.stopped() {
			return
		}
		e.board(s)
	}
	for b := range n.Brokers {
		for e.hasExcess(b) && !n.stopped() {
			path := e.pathFrom(b)
			if path == nil {
				break
			}
			if e.send(path) {
				e.reboard(path)
			}
		}
	}
}

func (e *express) board(s int32) {
	pt, from := &e.parts[e.partOf[s]], e.at[s]
	if !e.movable(s) || e.closed.has(from) {
		return
	}
	for _, to := range e.optionsOf(pt) {
		if e.closed.has(to.Broker) || !e.usable(pt, from, 0, to) {
			continue
		}
		i := slices.IndexFunc(e.lanes[from], func(l lane) bool { return l.to == to.Broker })
		if i < 0 {
			i, e.lanes[from] = len(e.lanes[from]), append(e.lanes[from], lane{from: from, to: to.Broker})
		}
		e.lanes[from][i].riders = append(e.lanes[from][i].riders, rider{s, to.Terms})
	}
}

// reboard offers the replicas that have just gone along a path from their new brokers, so that a later path can undo a move.
func (e *express) reboard(path []*lane) {
	moved := make([]int32, len(path))
	for i, l := range path {
		moved[i] = l.riders[0].slot
	}
	for _, s := range moved {
		e.board(s)
	}
}

func (e *express) hasExcess(b int32) bool {
	return !e.closed.has(b) && (e.total[b] > e.band[b].Hi || (e.surplus[e.class[b]] > 0 && e.canSpare(b)))
}

func (e *express) hasDeficit(b int32) bool {
	return e.total[b] < e.band[b].Lo || (e.surplus[e.class[b]] < 0 && e.total[b] < e.band[b].Hi)
}

// open drops the lane's first riders until one can go now, and reports whether there is one.
func (e *express) open(l *lane) bool {
	for ; len(l.riders) > 0; l.riders = l.riders[1:] {
		r := l.riders[0]
		pt := &e.parts[e.partOf[r.slot]]
		if e.at[r.slot] == l.from && e.canGive.has(e.cell(pt.group, l.from)) && e.canTake.has(e.cell(pt.group, l.to)) &&
			e.usable(pt, l.from, 0, Option{l.to, r.terms}) {
			return true
		}
	}
	return false
}

// pathFrom returns the lanes that lead to the nearest deficit, the last first, or nil.
func (e *express) pathFrom(root int32) (path []*lane) {
	clear(e.via)
	for queue := []int32{root}; len(queue) > 0; queue = queue[1:] {
		for i := range e.lanes[queue[0]] {
			l := &e.lanes[queue[0]][i]
			if l.to == root || e.via[l.to] != nil || !e.open(l) {
				continue
			}
			if e.via[l.to], queue = l, append(queue, l.to); e.hasDeficit(l.to) {
				for ; l != nil; l = e.via[l.from] {
					path = append(path, l)
				}
				return path
			}
		}
	}
	return nil
}

// send moves one replica along each lane. Where an earlier move has closed a later lane, it takes them all back.
func (e *express) send(path []*lane) bool {
	if len(path) == 0 {
		return true
	}
	l := path[0]
	if !e.open(l) {
		return false
	}
	r := l.riders[0]
	before := Option{l.from, e.terms[r.slot]}
	e.shift(r.slot, Option{l.to, r.terms})
	if !e.send(path[1:]) {
		e.shift(r.slot, before)
		l.riders = l.riders[1:]
		return false
	}
	return true
}

func (e *express) shift(s int32, to Option) {
	g := e.parts[e.partOf[s]].group
	e.add(g, e.at[s], -1)
	e.add(g, to.Broker, 1)
	e.at[s], e.terms[s] = to.Broker, to.Terms
}
