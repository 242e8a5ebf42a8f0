// Package maintenance stores which brokers are in maintenance, and the replica lists that were reordered for that.
// These records are written without the lock, so that a maintenance and a change never wait for each other.
package maintenance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/state"
)

const (
	claimPrefix   = "maintenance/claims/"
	formatVersion = 1
	// phaseLimit is how long a claim counts as Asking or Reordering. After that its process is taken to have died.
	phaseLimit = 2 * time.Minute
)

// Phase is how far a claim has come.
type Phase string

// The phases of a claim.
const (
	// Asking is the phase between the writing of a claim and the decision on it.
	Asking Phase = "asking"
	// Reordering is a granted claim whose process is changing the order of replica lists.
	Reordering Phase = "reordering"
	Granted    Phase = "granted"
)

// Claim is one caller's claim that a broker may stop. Each has its own record, so that no caller overwrites another's.
type Claim struct {
	Broker int32 `json:"broker"`
	// ID is shared by the claims that one caller makes at once.
	ID    string    `json:"id"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	Phase Phase     `json:"phase"`
	// Entered is when the phase began.
	Entered time.Time `json:"entered"`
	// By names the process that made the claim.
	By string `json:"by"`
}

// Compare orders claims from the earlier to the later. All processes agree on it, whatever their clocks say.
func (c Claim) Compare(other Claim) int {
	return cmp.Or(c.Since.Compare(other.Since), cmp.Compare(c.ID, other.ID))
}

func (c Claim) key() string { return fmt.Sprintf("%s%d.%s", claimPrefix, c.Broker, c.ID) }

// Claims is a list of claims, in the order of their brokers and then of their age.
type Claims []Claim

// New returns the claims with which a caller asks for brokers.
func New(brokers []int32, by string, now time.Time, length time.Duration) Claims {
	id, now := strings.ToLower(rand.Text()), now.UTC()
	return lists.Map(brokers, func(broker int32) Claim {
		return Claim{Broker: broker, ID: id, Since: now, Until: now.Add(length), Phase: Asking, Entered: now, By: by}
	})
}

// Brokers returns the brokers of the claims, each once.
func (cs Claims) Brokers() []int32 {
	return lists.Distinct(lists.Map(cs, func(c Claim) int32 { return c.Broker }))
}

// Of returns the claims on some brokers.
func (cs Claims) Of(brokers []int32) Claims {
	return lists.Filter(cs, func(c Claim) bool { return slices.Contains(brokers, c.Broker) })
}

// Active returns the claims that have been granted and have not run out. Their brokers are in maintenance.
func (cs Claims) Active(now time.Time) Claims {
	return lists.Filter(cs, func(c Claim) bool { return c.Phase != Asking && now.Before(c.Until) })
}

// In returns the claims that a live process has in the phase Asking or Reordering.
func (cs Claims) In(phase Phase, now time.Time) Claims {
	return lists.Filter(cs, func(c Claim) bool { return c.Phase == phase && now.Sub(c.Entered) < phaseLimit })
}

// Latest returns, for each broker that has a granted claim, the one that lasts longest. It may have run out.
func (cs Claims) Latest() (latest Claims) {
	granted := Claims(lists.Filter(cs, func(c Claim) bool { return c.Phase != Asking }))
	for _, id := range granted.Brokers() {
		latest = append(latest, slices.MaxFunc(granted.Of([]int32{id}), func(a, b Claim) int {
			return a.Until.Compare(b.Until)
		}))
	}
	return latest
}

// Load returns all claims. A damaged one counts as having run out, so that it keeps no alert back.
func Load(ctx context.Context, r state.Records) (Claims, error) {
	keys, err := r.List(ctx, claimPrefix)
	if err != nil {
		return nil, err
	}
	var claims Claims
	for _, key := range keys {
		number, id, named := strings.Cut(strings.TrimPrefix(key, claimPrefix), ".")
		broker, err := strconv.ParseInt(number, 10, 32)
		if err != nil || !named {
			continue
		}
		switch c, err := state.Load[Claim](ctx, r, key, formatVersion); {
		case err == nil, errors.Is(err, state.ErrDamaged):
			c.Broker, c.ID, c.Phase = int32(broker), id, cmp.Or(c.Phase, Granted)
			claims = append(claims, c)
		case !errors.Is(err, state.ErrNotFound):
			return nil, err
		}
	}
	slices.SortFunc(claims, func(a, b Claim) int { return cmp.Or(cmp.Compare(a.Broker, b.Broker), a.Compare(b)) })
	return claims, nil
}

// Enter stores the claims in a phase.
func (cs Claims) Enter(ctx context.Context, r state.Records, phase Phase, now time.Time) error {
	for i := range cs {
		cs[i].Phase, cs[i].Entered = phase, now.UTC()
		if err := state.Save(ctx, r, cs[i].key(), formatVersion, cs[i]); err != nil {
			return err
		}
	}
	return nil
}

// Expire makes the claims run out now. They stay on record until their lists have been put back.
func (cs Claims) Expire(ctx context.Context, r state.Records, now time.Time) error {
	active := cs.Active(now)
	for i := range active {
		active[i].Until = now.UTC()
	}
	return active.Enter(ctx, r, Granted, now)
}

// Delete removes the claims.
func (cs Claims) Delete(ctx context.Context, r state.Records) error {
	return errors.Join(lists.Map(cs, func(c Claim) error { return r.Delete(ctx, c.key()) })...)
}
