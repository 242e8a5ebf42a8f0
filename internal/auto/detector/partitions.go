package detector

import (
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/text/glob"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// health reports the partitions in trouble that no lost broker or disk explains, each under its worst state.
func (d *detection) health() {
	state := func(p *cluster.Partition) Kind {
		explained := func(id int32) bool { return !d.s.Alive(id) || OnFailedDisk(d.s, p, id) }
		lagging := func(id int32) bool { return !p.InSync(id) && !explained(id) }
		switch {
		case !p.UnderReplicated():
			return ""
		case p.Leaderless() && !slices.ContainsFunc(p.Original(), explained):
			return PartitionOffline
		case p.Leaderless() || !slices.ContainsFunc(p.Original(), lagging):
			return ""
		case d.s.UnderMinISR(p):
			return UnderMinISR
		}
		return UnderReplicated
	}
	for _, c := range []struct {
		kind         Kind
		severity     Severity
		phrase, flag string
	}{
		{PartitionOffline, Critical, "offline though the brokers are up", "--unavailable-partitions"},
		{UnderMinISR, Critical, "under min.insync.replicas, with a replica lagging on a live broker", "--under-min-isr-partitions"},
		{UnderReplicated, Warning, "under-replicated, with a replica lagging on a live broker", "--under-replicated-partitions"},
	} {
		if ids := d.where(c.kind, func(p *cluster.Partition) bool { return state(p) == c.kind }); len(ids) > 0 {
			d.add(Anomaly{Kind: c.kind, Severity: c.severity, Partitions: len(ids), Message: sentence(ids, c.phrase), Hint: "kbal describe " + c.flag})
		}
	}
}

// leaders is silent during a change, which ends with elections of its own.
func (d *detection) leaders(changing bool) {
	if changing {
		d.silent = append(d.silent, string(LeadersNotPreferred))
	} else if ids := Electable(d.s, d.Settings); len(ids) > 0 {
		d.add(Anomaly{
			Kind: LeadersNotPreferred, Severity: Warning, Partitions: len(ids),
			Message: sentence(ids, "not led by the preferred leader"), Hint: "kbal auto --heal leaders",
		})
	}
}

// Electable returns the partitions whose preferred leader could lead and does not.
func Electable(s *cluster.Snapshot, settings Settings) []cluster.PartitionID {
	d := detection{Settings: settings, s: s}
	return d.where(LeadersNotPreferred, func(p *cluster.Partition) bool {
		preferred := p.Replicas[0]
		return p.Leader.Known && !p.Leaderless() && p.Leader.Value != preferred && !p.Moving() &&
			s.Alive(preferred) && p.InSync(preferred) && !slices.Contains(settings.Planning.KeepDemoted, preferred) && !settings.Manual(p.Topic)
	})
}

// sentence returns "2 partitions are PHRASE: a-0 and a-1".
func sentence(ids []cluster.PartitionID, phrase string) string {
	return fmt.Sprintf("%s %s %s: %s", words.Count(len(ids), "partition"), words.Choose(len(ids), "is", "are"), phrase, words.List(ids))
}

// Factors returns the replication factors that the topic's partitions have or are moving to, in order.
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

// DeclaredFor returns the replication factor that the topic is to have, or 0.
func (s *Settings) DeclaredFor(topic string) int {
	if i := slices.IndexFunc(s.Declared, func(d DeclaredRF) bool { return glob.Match(d.Match, topic) }); i >= 0 {
		return s.Declared[i].RF
	}
	return 0
}

const topicSource = "topics"

func (d *detection) topics(changing bool) {
	if changing {
		d.silent = append(d.silent, topicSource)
		return
	}
	for _, t := range d.s.Topics {
		factors := Factors(d.s, t.Name)
		if t.Deleting || len(factors) == 0 {
			continue
		}
		report := func(kind Kind, toRF int, message string) {
			d.add(Anomaly{
				Kind: kind, Subject: t.Name, Topic: t.Name, Severity: Warning, Source: topicSource,
				Message: fmt.Sprintf("topic %q has RF %s%s", t.Name, words.List(factors), message),
				Hint:    fmt.Sprintf("kbal plan --topics %s --replication-factor %d", words.ShellWord(t.Name), toRF),
			})
		}
		if declared := d.DeclaredFor(t.Name); declared != 0 && !slices.Equal(factors, []int{declared}) {
			report(RFMismatch, declared, fmt.Sprintf(", and the config declares %d", declared))
		} else if len(factors) > 1 {
			report(RFMixed, slices.Max(factors), " in different partitions")
		}
		if least := int(t.MinISR.Or(1)); factors[0] < least {
			report(RFUnderMinISR, least, fmt.Sprintf(", under its min.insync.replicas of %d", least))
		}
		d.size(t.Name)
	}
}

func (d *detection) size(topic string) {
	if d.MaxPartitionBytes == 0 {
		return
	}
	count, largest := 0, &cluster.Partition{}
	partitions := d.s.PartitionsOf(topic)
	for i := range partitions {
		if p := &partitions[i]; p.SizeBytes.Value > d.MaxPartitionBytes {
			if count++; p.SizeBytes.Value > largest.SizeBytes.Value {
				largest = p
			}
		}
	}
	if count > 0 {
		d.add(Anomaly{
			Kind: PartitionTooLarge, Subject: topic, Topic: topic, Severity: Warning, Source: topicSource, Partitions: count,
			Message: fmt.Sprintf("topic %q has %s over %s; %s has %s", topic, words.Count(count, "partition"),
				units.Size(d.MaxPartitionBytes), largest.PartitionID, units.Size(largest.SizeBytes.Value)),
			Hint: "add partitions to the topic, or shorten its retention",
		})
	}
}
