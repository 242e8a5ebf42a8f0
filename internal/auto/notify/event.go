// Package notify sends events about anomalies to webhooks and commands. Events wait in a stored outbox and are sent in
// the background, so a receiver that hangs delays nothing, and one that is down gets them later.
package notify

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
)

// Stage says whether an event reports the start of an anomaly, its healing or its end.
type Stage string

// Each stage of an anomaly causes one event.
const (
	Started Stage = "started"
	Healing Stage = "healing"
	Ended   Stage = "ended"
)

// Event is what a webhook or a command receives.
type Event struct {
	// ID stays the same when an event is sent again, so that a receiver can drop repeats.
	ID    string    `json:"id"`
	Stage Stage     `json:"event"`
	Time  time.Time `json:"time"`
	// Cluster is the cluster's name in the config, or else its address.
	Cluster   string `json:"cluster"`
	ClusterID string `json:"cluster_id"`
	// Text describes the event in one line.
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
