// Package config reads kbal's settings. A flag overrides a KBAL_* variable, which overrides the chosen cluster's
// entry in kbal.yaml, which overrides the rest of that file.
//
// The fields of [Settings] are the only list of keys: each tagged field is a config key and a variable, and can be
// given a flag. A section or list entry with a method Validate() error is checked once it is read. The values are
// plain, and the package imports no engine: what only an engine can judge, the caller passes in as a [Check].
package config

import (
	"errors"
	"fmt"

	"github.com/kbal/kbal/internal/text/glob"
	"github.com/kbal/kbal/internal/text/units"
)

// StateInKafka is the value of "state" that keeps the state in the cluster itself.
const StateInKafka = "kafka"

// Settings is everything that can be configured.
type Settings struct {
	// Cluster names the entry of "clusters" that is in force, if any.
	Cluster         string   `key:"cluster"`
	BootstrapServer []string `key:"bootstrap-server"`
	Security        Security `key:",squash"`
	// State is a folder, StateInKafka, or "" for the XDG state folder.
	State string `key:"state"`

	Planning  Planning  `key:",squash"`
	Goals     Goals     `key:",squash"`
	Execution Execution `key:",squash"`
	Load      Load      `key:",squash"`
	Auto      Auto      `key:"auto"`
	Serve     Serve     `key:"serve"`

	Brokers []Broker `key:"brokers"`
	Topics  []Topic  `key:"topics"`

	// File is the config file that was read, or "".
	File string
	// origins says where each key that is not at its default came from.
	origins map[string]string
	decoder decoder
}

// Broker is what is configured for one broker. A zero figure is not set.
type Broker struct {
	ID           int32       `key:"id" required:"true"`
	KeepEmpty    bool        `key:"keep-empty"`
	LeaderRate   units.Rate  `key:"leader-rate"`
	FollowerRate units.Rate  `key:"follower-rate"`
	Disk         units.Bytes `key:"disk"`
	NetworkIn    units.Rate  `key:"network-in"`
	NetworkOut   units.Rate  `key:"network-out"`
	Cores        float64     `key:"cores"`
}

// Topic is what is configured for the topics whose whole name matches a shell glob.
type Topic struct {
	Match             string `key:"match" required:"true"`
	ReplicationFactor int    `key:"replication-factor"`
	Manual            bool   `key:"manual"`
}

// Validate checks that there is an address, and that no broker has two entries.
func (s *Settings) Validate() error {
	if len(s.BootstrapServer) == 0 {
		return errors.New("bootstrap-server is empty")
	}
	if id, found := repeated(s.Brokers, func(b Broker) int32 { return b.ID }); found {
		return fmt.Errorf("brokers lists broker %d twice", id)
	}
	return nil
}

// repeated returns the first key that two entries share.
func repeated[E any, K comparable](entries []E, keyOf func(E) K) (key K, found bool) {
	seen := map[K]bool{}
	for _, entry := range entries {
		if key = keyOf(entry); seen[key] {
			return key, true
		}
		seen[key] = true
	}
	return key, false
}

// Validate checks the pattern.
func (t *Topic) Validate() error {
	if err := glob.Check(t.Match); err != nil {
		return fmt.Errorf("match: %w", err)
	}
	return nil
}
