package config

import (
	"errors"
	"fmt"
	"time"

	"github.com/kbal/kbal/internal/secret"
	"github.com/kbal/kbal/internal/text/units"
)

// These limit the load windows. A partition's count of samples in a window is stored in one byte.
const (
	maxWindows    = 10_000
	maxWindow     = 31 * 24 * time.Hour
	maxHistory    = 366 * 24 * time.Hour
	maxMinSamples = 255
)

// Load holds the settings for measuring load, and for what brokers can carry.
type Load struct {
	Sampling   Sampling   `key:"load"`
	Prometheus Prometheus `key:"prometheus"`
	// Capacity applies where neither the broker's entry under "brokers" nor CapacityFile gives a figure.
	Capacity       Capacity    `key:"capacity"`
	CapacityFile   string      `key:"capacity-file"`
	BrokerSets     []BrokerSet `key:"broker-sets"`
	BrokerSetsFile string      `key:"broker-sets-file"`
}

// Sampling sets the length of a load window, how many are kept beside the one that is filling, and the fewest samples
// of a partition that make a window count for it.
type Sampling struct {
	Window     time.Duration `key:"window"`
	Windows    int           `key:"windows"`
	MinSamples int           `key:"min-samples"`
}

// Horizon returns how far back the windows reach.
func (s *Sampling) Horizon() time.Duration { return s.Window * time.Duration(s.Windows) }

// Capacity is what a broker can carry. A zero figure is not set.
type Capacity struct {
	Disk       units.Bytes `key:"disk"`
	NetworkIn  units.Rate  `key:"network-in"`
	NetworkOut units.Rate  `key:"network-out"`
	Cores      float64     `key:"cores"`
}

// BrokerSet is a named group of brokers. A topic stays within one.
type BrokerSet struct {
	Name    string  `key:"name" required:"true"`
	Brokers []int32 `key:"brokers" required:"true"`
}

// Prometheus says where brokers' metrics are and how they are named.
type Prometheus struct {
	// URL is a secret, since it may hold a password.
	URL           secret.Text   `key:"url"`
	TokenFile     string        `key:"token-file"`
	Timeout       time.Duration `key:"timeout"`
	Interval      time.Duration `key:"interval"`
	Names         string        `key:"names"`
	Labels        []Label       `key:"labels"`
	BrokerLabel   string        `key:"broker-label"`
	BrokerPattern string        `key:"broker-pattern"`
	Brokers       []BrokerValue `key:"brokers"`
	Queries       Queries       `key:"queries"`
}

// Label narrows every query to the series that have it.
type Label struct {
	Name  string `key:"name" required:"true"`
	Value string `key:"value" required:"true"`
}

// BrokerValue is a value of the broker label, and the broker that it stands for.
type BrokerValue struct {
	ID    int32  `key:"id" required:"true"`
	Value string `key:"value" required:"true"`
}

// Queries replaces default queries. Package prometheus says what each must give.
type Queries struct {
	BytesIn            string `key:"bytes-in"`
	BytesOut           string `key:"bytes-out"`
	ReplicationBytesIn string `key:"replication-bytes-in"`
	CPU                string `key:"cpu"`
	Cores              string `key:"cores"`
	FlushTime          string `key:"flush-time"`
}

// Validate checks that broker sets come from one place.
func (l *Load) Validate() error {
	if len(l.BrokerSets) > 0 && l.BrokerSetsFile != "" {
		return errors.New("broker-sets and broker-sets-file are both set; keep one")
	}
	return nil
}

// Validate checks the limits.
func (s *Sampling) Validate() error {
	switch {
	case s.Window < time.Second || s.Window > maxWindow:
		return fmt.Errorf("load.window must be from 1s to %s", units.Span(maxWindow))
	case s.Windows < 1 || s.Windows > maxWindows:
		return fmt.Errorf("load.windows must be from 1 to %d", maxWindows)
	case s.Window > maxHistory/time.Duration(s.Windows):
		return errors.New("load.windows times load.window is more than a year")
	case s.MinSamples < 1 || s.MinSamples > maxMinSamples:
		return fmt.Errorf("load.min-samples must be from 1 to %d", maxMinSamples)
	}
	return nil
}

// Validate checks the durations, and that no value stands for two brokers.
func (p *Prometheus) Validate() error {
	if p.Timeout < time.Second || p.Interval < time.Second {
		return errors.New("prometheus.timeout and prometheus.interval must be 1s or more")
	}
	if value, found := repeated(p.Brokers, func(b BrokerValue) string { return b.Value }); found {
		return fmt.Errorf("prometheus.brokers lists the value %q twice", value)
	}
	return nil
}
