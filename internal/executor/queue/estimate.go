package queue

import "math"

const (
	// closingSeconds is what a run takes beyond its copies: the first fetch, the elections and the clean-up.
	closingSeconds = 3
	// creationSeconds is about what a broker takes to create a log, which it does one at a time. It varies with the disk.
	creationSeconds = 0.01
)

// Estimate is how long the queued and the active moves take.
type Estimate struct {
	Seconds float64
	// Bottleneck has no bytes if nothing is copied.
	Bottleneck Bottleneck
}

// Bottleneck is the lane whose bytes take longest at its rate.
type Bottleneck struct {
	Lane
	Bytes   int64
	seconds float64
}

// turns is a number of moves, with the time that their copies take if each has its lanes to itself.
type turns struct {
	moves   int
	seconds float64
}

func (t *turns) add(moves int, seconds float64) {
	t.moves, t.seconds = t.moves+moves, t.seconds+float64(moves)*seconds
}

// Estimate returns the time of whatever bounds the job: the throttle of a lane, its slots, or the limit on all moves.
// A move keeps its place until the poll after its copy. That and the creation of logs bound a job of small partitions.
func (q *Queue) Estimate() Estimate {
	poll, slots := q.limits.Poll.Seconds(), float64(q.limits.Slots)
	inTurns := func(seconds, moves, atOnce float64) float64 { return seconds/atOnce + math.Ceil(moves/atOnce)*poll }
	together := inTurns(q.together.seconds+q.active.seconds, float64(q.together.moves+q.active.moves),
		float64(q.limits.Moves))
	for _, l := range q.lanes {
		copying := l.seconds(l.queued.bytes + l.active.bytes)
		inSlots := inTurns(copying, float64(l.queued.weight+l.active.weight)/wholeSlot, slots)
		together = max(together, copying, inSlots+creationSeconds*float64(l.newLogs))
	}
	return Estimate{
		Seconds:    inTurns(q.alone.seconds, float64(q.alone.moves), 1) + together + closingSeconds,
		Bottleneck: q.bottleneck(anyLane),
	}
}

func (q *Queue) bottleneck(among func(Lane) bool) (slowest Bottleneck) {
	for _, l := range q.lanes {
		if seconds := l.seconds(l.bytesLeft()); seconds > slowest.seconds && among(l.Lane) {
			slowest = Bottleneck{l.Lane, l.bytesLeft(), seconds}
		}
	}
	return slowest
}

// Busiest returns the brokers that have about as much left to send or to take as the bottleneck, so that the job is
// late if they stand idle.
func (q *Queue) Busiest() (senders, receivers map[int32]bool) {
	const about = 0.9
	senders, receivers = map[int32]bool{}, map[int32]bool{}
	most := q.bottleneck(anyLane).seconds
	for _, l := range q.lanes {
		switch {
		case l.seconds(l.bytesLeft()) < about*most:
		case l.Direction == Out:
			senders[l.Broker] = true
		default:
			receivers[l.Broker] = true
		}
	}
	return senders, receivers
}

func anyLane(Lane) bool { return true }
