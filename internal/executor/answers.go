package executor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// reassigned takes Kafka's answer to a replica list.
func (m *machine) reassigned(id cluster.PartitionID, err error) {
	f := m.flying[id]
	f.lastErr = err
	switch {
	case err == nil:
		f.accepted = true
	case errors.Is(err, admin.ErrInvalidAssignment):
		f.refusals++
	}
	m.failed("reassign", err)
}

// stopped takes Kafka's answer to a cancel.
func (m *machine) stopped(id cluster.PartitionID, err error, now time.Time) {
	if f := m.flying[id]; err == nil || errors.Is(err, admin.ErrNotMoving) {
		f.stoppedAt, f.cancelled = now, f.cancelled || err == nil
		return
	}
	m.failed("cancel", err)
}

// redirected takes a broker's answer to a log directory.
func (m *machine) redirected(replica admin.Replica, err error) {
	if errors.Is(err, admin.ErrReplicaAbsent) {
		return
	}
	f := m.flying[replica.PartitionID]
	f.lastErr = cmp.Or(err, f.lastErr)
	f.accepted = f.accepted || (err == nil && slices.Equal(f.From, f.Replicas) && f.Supersedes == nil)
	m.failed("move between log directories", err)
}

// failed tells of the first write of a kind that did not work. The next step asks for it again if it is still needed.
func (m *machine) failed(action string, err error) {
	switch {
	case errors.Is(err, admin.ErrDenied):
		m.denied(fmt.Errorf("%s: %w", action, err))
	case err != nil && !errors.Is(err, admin.ErrUnknownPartition) && !m.told[action]:
		m.told[action] = true
		m.tell(Warning, "a request failed and will be tried again: %s: %v", action, err)
	}
}

// electionHeld takes Kafka's answer to an election.
func (m *machine) electionHeld(_ cluster.PartitionID, err error) {
	if !errors.Is(err, admin.ErrNotElectable) {
		m.failed("elect leaders", err)
	}
}
