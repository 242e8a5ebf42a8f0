package journal

import "github.com/kbal/kbal/pkg/cluster"

// RateReason says why a broker has its rate within a range.
type RateReason string

// The reasons for a rate.
const (
	Starting   RateReason = "starting"   // No step has ended yet.
	NoSignal   RateReason = "no-signal"  // No busy partition has an in-sync replica on the broker.
	Calm       RateReason = "calm"       // Writes wait about as long as usual.
	Uneasy     RateReason = "uneasy"     // They wait somewhat longer.
	Harm       RateReason = "pressure"   // They wait much longer.
	Dropped    RateReason = "isr-drop"   // A replica has dropped out of an ISR.
	Unreadable RateReason = "unreadable" // The waits cannot be read.
	LastCopy   RateReason = "last-copy"  // A move restores a partition that has one in-sync copy.
	HeldBack   RateReason = "held-back"  // The rate limits a replica that is out of sync.
)

// BrokerRate is one broker's rate within a range.
type BrokerRate struct {
	Broker      int32      `json:"broker"`
	BytesPerSec int64      `json:"bytes_per_sec"`
	Reason      RateReason `json:"reason"`
	// Why explains the rate to a person.
	Why string `json:"why"`
	// WaitSeconds and UsualSeconds are those of the leader that Why names.
	WaitSeconds  cluster.Optional[float64] `json:"wait_seconds,omitzero"`
	UsualSeconds cluster.Optional[float64] `json:"usual_wait_seconds,omitzero"`
}
