// Package notify tells people about anomalies, through webhooks and commands.
// Events wait in a stored outbox and leave in the background, so a receiver
// that hangs holds nothing up, and one that is away gets them later.
package notify

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
)

// Stage is where an anomaly is in its life.
type Stage string

// Each stage is told once.
const (
	Started Stage = "started"
	Healing Stage = "healing"
	Ended   Stage = "ended"
)

// Event is what a webhook or a command receives.
type Event struct {
	// ID is the same each time that one event is sent, so that a receiver can drop repeats.
	ID    string    `json:"id"`
	Stage Stage     `json:"event"`
	Time  time.Time `json:"time"`
	// Cluster is the cluster's name in the config, or else its address.
	Cluster   string `json:"cluster"`
	ClusterID string `json:"cluster_id"`
	// Text says it in one line.
	Text    string           `json:"text"`
	Anomaly detector.Anomaly `json:"anomaly"`
}

// From returns the event with its cluster and id filled in.
func (e Event) From(cluster, clusterID string) Event {
	e.Cluster, e.ClusterID = cluster, clusterID
	e.ID = digest(fmt.Sprint(clusterID, e.Anomaly.ID(), e.Stage, e.Time.UnixNano()))
	return e
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
