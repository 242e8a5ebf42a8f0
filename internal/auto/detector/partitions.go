package detector

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// healthOf returns the partition's worst state that no down broker or failed disk explains, or "".
func healthOf(s *cluster.Snapshot, p *cluster.Partition) Kind {
	lost := func(id int32) bool { return safety.Lost(s, p, id) }
	lagging := func(id int32) bool { return !p.InSync(id) && !lost(id) }
	switch health := safety.HealthOf(s, p); {
	case !health.UnderReplicated:
		return ""
	case health.Unavailable && !slices.ContainsFunc(p.Original(), lost):
		return PartitionOffline
	case health.Unavailable || !slices.ContainsFunc(p.Original(), lagging):
		return ""
	case health.UnderMinISR:
		return UnderMinISR
	}
	return UnderReplicated
}

func (d *detection) unhealthyPartitions() {
	byKind := map[Kind][]cluster.PartitionID{}
	for p := range Partitions(d.s) {
		if kind := healthOf(d.s, p); kind != "" && !d.IgnoresTopic(kind, p.Topic) {
			byKind[kind] = append(byKind[kind], p.PartitionID)
		}
	}
	report := func(kind Kind, severity Severity, phrase, flag string) {
		d.addPartitions(kind, severity, byKind[kind], phrase, "kbal describe "+flag)
	}
	const lagging = ", with a replica lagging on a live broker"
	report(PartitionOffline, Critical, "offline though the brokers are up", "--unavailable-partitions")
	report(UnderMinISR, Critical, "under min.insync.replicas"+lagging, "--under-min-isr-partitions")
	report(UnderReplicated, Warning, "under-replicated"+lagging, "--under-replicated-partitions")
}

// Electable returns the partitions whose preferred leader could lead and does not.
func Electable(s *cluster.Snapshot, settings Settings) (ids []cluster.PartitionID) {
	for p := range Partitions(s) {
		preferred := p.Replicas[0]
		if p.Leader.Known && !p.Leaderless() && p.Leader.Value != preferred && !p.Moving() &&
			safety.InSync(s, p, preferred) && !slices.Contains(settings.Planning.KeepDemoted, preferred) &&
			!settings.Manual(p.Topic) && !settings.IgnoresTopic(LeadersNotPreferred, p.Topic) {
			ids = append(ids, p.PartitionID)
		}
	}
	return ids
}

// addPartitions adds one anomaly that covers all the partitions, if there are any.
func (d *detection) addPartitions(kind Kind, severity Severity, ids []cluster.PartitionID, phrase, hint string) {
	if len(ids) > 0 {
		d.add(Anomaly{Kind: kind, Severity: severity, Partitions: len(ids), Message: sentence(ids, phrase), Hint: hint})
	}
}

// sentence returns "2 partitions are PHRASE: a-0 and a-1".
func sentence(ids []cluster.PartitionID, phrase string) string {
	return fmt.Sprintf("%s %s: %s", partitionsAre(len(ids)), phrase, words.List(ids))
}

func partitionsAre(n int) string { return words.Count(n, "partition") + words.Choose(n, " is", " are") }

// Factors returns the replication factors that the topic's partitions have or are moving to, in ascending order.
func Factors(s *cluster.Snapshot, topic string) (factors []int) {
	partitions := s.PartitionsOf(topic)
	for i := range partitions {
		if rf := len(partitions[i].Target()); !slices.Contains(factors, rf) {
			factors = append(factors, rf)
		}
	}
	slices.Sort(factors)
	return factors
}

const topicSource = "topics"

func (d *detection) topics() {
	limit := int64(d.MaxPartitionSize)
	tooLarge := func(p cluster.Partition) bool { return limit != 0 && p.SizeBytes.Value > limit }
	for _, t := range d.s.Topics {
		factors := Factors(d.s, t.Name)
		if t.Deleting || len(factors) == 0 {
			continue
		}
		report := func(kind Kind, partitions int, has, hint string) {
			d.add(Anomaly{
				Kind: kind, Subject: t.Name, Topic: t.Name, Severity: Warning, Source: topicSource, Partitions: partitions,
				Message: fmt.Sprintf("topic %q has %s", t.Name, has), Hint: hint,
			})
		}
		reportRF := func(kind Kind, toRF int, problem string) {
			hint := fmt.Sprintf("kbal plan --topics %s --replication-factor %d", words.ShellWord(t.Name), toRF)
			report(kind, 0, "RF "+words.List(factors)+problem, hint)
		}
		if declared := d.DeclaredFor(t.Name); declared != 0 && !slices.Equal(factors, []int{declared}) {
			reportRF(RFMismatch, declared, fmt.Sprintf(", and the config declares %d", declared))
		} else if len(factors) > 1 {
			reportRF(RFMixed, slices.Max(factors), " in different partitions")
		}
		if minISR := int(t.MinISR.Or(1)); factors[0] < minISR {
			reportRF(RFUnderMinISR, minISR, fmt.Sprintf(", under its min.insync.replicas of %d", minISR))
		}
		if large := lists.Filter(d.s.PartitionsOf(t.Name), tooLarge); len(large) > 0 {
			largest := slices.MaxFunc(large, bySize)
			has := fmt.Sprintf("%s over %s; %s has %s", words.Count(len(large), "partition"),
				units.Size(limit), largest.PartitionID, units.Size(largest.SizeBytes.Value))
			report(PartitionTooLarge, len(large), has, "add partitions to the topic, or shorten its retention")
		}
	}
}

func bySize(a, b cluster.Partition) int { return cmp.Compare(a.SizeBytes.Value, b.SizeBytes.Value) }

// moves reports the moves that have stalled, and returns the progress to remember.
// A move that cannot continue is a warning at once. One that has made no progress for StallAfter is critical.
func (d *detection) moves(before map[string]Progress) map[string]Progress {
	progress := map[string]Progress{}
	causes, overdue := map[cluster.PartitionID]string{}, map[cluster.PartitionID]bool{}
	var moving []cluster.PartitionID
	for p := range Partitions(d.s) {
		if !p.Moving() {
			continue
		}
		left, blockedBy := executor.Inspect(d.s, p)
		id := p.PartitionID
		moving, causes[id] = append(moving, id), cmp.Or(blockedBy, d.stalls[id])
		if len(moving) > maxMoves {
			continue
		}
		last, known := before[p.String()]
		gained := left.Known && (!last.BytesLeft.Known || left.Value < last.BytesLeft.Value)
		if !known || gained || (!left.Known && causes[id] == "") {
			last = Progress{BytesLeft: left, Since: d.now}
		}
		progress[p.String()], overdue[id] = last, d.now.Sub(last.Since) >= d.StallAfter && d.now.After(last.Since)
	}
	if len(moving) == 0 {
		return progress
	}
	d.notes = append(d.notes, sentence(moving, "moving"))
	ignored := func(id cluster.PartitionID) bool { return d.IgnoresTopic(MoveStalled, id.Topic) }
	judged := slices.DeleteFunc(moving, ignored)
	severity, stalled := Critical, lists.Filter(judged, func(id cluster.PartitionID) bool { return overdue[id] })
	if len(stalled) == 0 {
		severity, stalled = Warning, lists.Filter(judged, func(id cluster.PartitionID) bool { return causes[id] != "" })
	}
	if len(stalled) > 0 {
		cause := cmp.Or(causes[stalled[0]], "it has gained nothing for "+units.Span(d.StallAfter))
		d.add(Anomaly{
			Kind: MoveStalled, Severity: severity, Partitions: len(stalled),
			Message: fmt.Sprintf("%s; for %s, %s", sentence(stalled, "stalled in mid-move"), stalled[0], cause),
			Hint:    "look with kbal status; raise the rate with kbal throttle RATE, or stop with kbal cancel",
		})
	}
	return progress
}
