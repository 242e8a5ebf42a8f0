package detector

import (
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/internal/text/glob"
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

func unhealthyPartitions(s *cluster.Snapshot, rules Rules) (found []Anomaly) {
	byKind := map[Kind][]cluster.PartitionID{}
	for p := range Partitions(s) {
		if kind := healthOf(s, p); kind != "" && !rules.IgnoreTopic(kind, p.Topic) {
			byKind[kind] = append(byKind[kind], p.PartitionID)
		}
	}
	report := func(kind Kind, severity Severity, phrase, flag string) {
		found = append(found, partitionAnomaly(kind, severity, byKind[kind], phrase, "kbal describe "+flag)...)
	}
	const lagging = ", with a replica lagging on a live broker"
	report(PartitionOffline, Critical, "offline though the brokers are up", "--unavailable-partitions")
	report(UnderMinISR, Critical, "under min.insync.replicas"+lagging, "--under-min-isr-partitions")
	report(UnderReplicated, Warning, "under-replicated"+lagging, "--under-replicated-partitions")
	return found
}

func unpreferredLeaders(s *cluster.Snapshot, settings Settings) []Anomaly {
	return partitionAnomaly(LeadersNotPreferred, Warning, Electable(s, settings),
		"not led by the preferred leader", "kbal auto --heal leaders")
}

// Electable returns the partitions whose preferred leader could lead and does not.
func Electable(s *cluster.Snapshot, settings Settings) (ids []cluster.PartitionID) {
	for p := range Partitions(s) {
		preferred := p.Replicas[0]
		if p.Leader.Known && !p.Leaderless() && p.Leader.Value != preferred && !p.Moving() &&
			safety.InSync(s, p, preferred) && !slices.Contains(settings.Planning.KeepDemoted, preferred) &&
			!settings.Manual(p.Topic) && !settings.Ignore.IgnoreTopic(LeadersNotPreferred, p.Topic) {
			ids = append(ids, p.PartitionID)
		}
	}
	return ids
}

// partitionAnomaly returns one anomaly that covers all the partitions, or none if there are no partitions.
func partitionAnomaly(kind Kind, severity Severity, ids []cluster.PartitionID, phrase, hint string) []Anomaly {
	if len(ids) == 0 {
		return nil
	}
	return []Anomaly{{Kind: kind, Severity: severity, Partitions: len(ids), Message: sentence(ids, phrase), Hint: hint}}
}

// sentence returns "2 partitions are PHRASE: a-0 and a-1".
func sentence(ids []cluster.PartitionID, phrase string) string {
	return fmt.Sprintf("%s %s: %s", partitionsAre(len(ids)), phrase, words.List(ids))
}

func partitionsAre(n int) string { return words.Count(n, "partition") + words.Choose(n, " is", " are") }

// Factors returns the replication factors that the topic's partitions have or are moving to, in ascending order.
func Factors(s *cluster.Snapshot, topic string) []int {
	var factors []int
	partitions := s.PartitionsOf(topic)
	for i := range partitions {
		if rf := len(partitions[i].Target()); !slices.Contains(factors, rf) {
			factors = append(factors, rf)
		}
	}
	slices.Sort(factors)
	return factors
}

// DeclaredFor returns the replication factor that the config declares for the topic, or 0.
func (s *Settings) DeclaredFor(topic string) int {
	if i := slices.IndexFunc(s.Declared, func(d DeclaredRF) bool { return glob.Match(d.Match, topic) }); i >= 0 {
		return s.Declared[i].RF
	}
	return 0
}

const topicSource = "topics"

func topicAnomalies(s *cluster.Snapshot, settings *Settings) (found []Anomaly) {
	for _, t := range s.Topics {
		factors := Factors(s, t.Name)
		if t.Deleting || len(factors) == 0 {
			continue
		}
		report := func(kind Kind, partitions int, has, hint string) {
			found = append(found, Anomaly{
				Kind: kind, Subject: t.Name, Topic: t.Name, Severity: Warning, Source: topicSource, Partitions: partitions,
				Message: fmt.Sprintf("topic %q has %s", t.Name, has), Hint: hint,
			})
		}
		reportRF := func(kind Kind, toRF int, problem string) {
			hint := fmt.Sprintf("kbal plan --topics %s --replication-factor %d", words.ShellWord(t.Name), toRF)
			report(kind, 0, "RF "+words.List(factors)+problem, hint)
		}
		if declared := settings.DeclaredFor(t.Name); declared != 0 && !slices.Equal(factors, []int{declared}) {
			reportRF(RFMismatch, declared, fmt.Sprintf(", and the config declares %d", declared))
		} else if len(factors) > 1 {
			reportRF(RFMixed, slices.Max(factors), " in different partitions")
		}
		if minISR := int(t.MinISR.Or(1)); factors[0] < minISR {
			reportRF(RFUnderMinISR, minISR, fmt.Sprintf(", under its min.insync.replicas of %d", minISR))
		}
		if count, largest := oversized(s.PartitionsOf(t.Name), settings.MaxPartitionBytes); count > 0 {
			has := fmt.Sprintf("%s over %s; %s has %s", words.Count(count, "partition"),
				units.Size(settings.MaxPartitionBytes), largest.PartitionID, units.Size(largest.SizeBytes.Value))
			report(PartitionTooLarge, count, has, "add partitions to the topic, or shorten its retention")
		}
	}
	return found
}

// oversized counts the partitions over the limit and returns the largest of them. A limit of 0 is no limit.
func oversized(partitions []cluster.Partition, limit int64) (count int, largest *cluster.Partition) {
	for i := range partitions {
		if p := &partitions[i]; limit != 0 && p.SizeBytes.Value > limit {
			if count++; largest == nil || p.SizeBytes.Value > largest.SizeBytes.Value {
				largest = p
			}
		}
	}
	return count, largest
}
