package detector

import (
	"slices"

	"github.com/kbal/kbal/internal/lists"
)

func (s *Settings) inMaintenance(id int32) bool { return slices.Contains(s.Planning.InMaintenance, id) }

// markMaintenance marks an anomaly that concerns only brokers in maintenance. Their absence is then no more than a
// warning. The anomaly stays open, so that its age is known if the maintenance runs out.
func (s *Settings) markMaintenance(a *Anomaly) {
	if len(a.Brokers) == 0 || lists.Without(a.Brokers, s.Planning.InMaintenance) != nil {
		return
	}
	if a.InMaintenance = true; a.Kind == BrokerDown || a.Kind == BrokerUnresponsive || a.Kind == Brake {
		a.Severity, a.Message, a.Hint = Warning, "in maintenance: "+a.Message, ""
	}
}
