package api

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/throttle"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

func TestEveryChangeIsADryRunUnlessToldOtherwise(t *testing.T) {
	f := newFixture(t, nil)
	proposal := f.want(http.StatusOK, "GET /v1/proposal", "", `"moves":4`).body
	for _, path := range []string{
		"rebalance", "add-brokers?brokers=4", "remove-brokers?brokers=1", "demote-brokers?brokers=1",
		"replication-factor?topics=*&replication-factor=3",
	} {
		f.want(http.StatusOK, "POST /v1/"+path, "", `"dry_run":true`, `"topic":"orders"`)
	}
	f.want(http.StatusOK, "POST /v1/execute", proposal, `"dry_run":true`, `"bottleneck":{"broker":4`)
	if writes := f.model.Record().Writes(); writes > 0 {
		t.Errorf("%d writes reached the cluster", writes)
	}
}

func TestAProposalCanBePostedAsItIs(t *testing.T) {
	f := newFixture(t, nil)
	proposal := f.want(http.StatusOK, "GET /v1/proposal?goals=rack,topics,replicas,leaders&tolerance=2%25", "").body
	if plan, err := reassignment.Parse([]byte(proposal)); err != nil || plan.Intent.ClusterID != "c1" {
		t.Fatalf("the proposal is no plan of this cluster: %v", err)
	}
	f.finish(f.want(http.StatusAccepted, "POST /v1/execute?dry-run=false&throttle=80MB", proposal,
		`"throttle_bytes_per_sec":80000000`))
	if got := f.replicas(); got != "[4 4 4 4]" {
		t.Errorf("replicas are %s", got)
	}
	idle := f.want(http.StatusOK, "POST /v1/rebalance?dry-run=false", "", `"partitions":[]`)
	if strings.Contains(idle.body, `"change"`) {
		t.Errorf("a balanced cluster got a change: %s", idle.body)
	}
}

func TestBrokersAreRemovedAddedAndDemoted(t *testing.T) {
	f := newFixture(t, nil)
	f.finish(f.want(http.StatusAccepted, "POST /v1/remove-brokers?brokers=1&dry-run=false", ""))
	if got := f.replicas(); !strings.HasPrefix(got, "[0 ") {
		t.Fatalf("replicas are %s", got)
	}
	f.want(http.StatusOK, "GET /v1/proposal", "", `"partitions":[]`)
	f.finish(f.want(http.StatusAccepted, "POST /v1/add-brokers?brokers=1&dry-run=false", ""))
	f.want(http.StatusOK, "GET /v1/proposal", "", `"partitions":[]`)
	f.finish(f.want(http.StatusAccepted,
		"POST /v1/replication-factor?topics=orders&replication-factor=3&dry-run=false", ""))
	f.finish(f.want(http.StatusAccepted, "POST /v1/demote-brokers?brokers=2&dry-run=false", ""))
	leaders := strings.Fields(f.usage(func(u cluster.Usage) int { return u.Leaders }))
	if got := f.replicas(); got != "[6 6 6 6]" || leaders[1] != "0" {
		t.Errorf("replicas are %s, and leaders %s", got, leaders)
	}
}

func TestARunningChangeIsSteeredAndCancelled(t *testing.T) {
	f := newFixture(t, nil)
	before := f.layout()
	f.want(http.StatusConflict, "POST /v1/throttle?rate=1MB", "")
	started := f.want(http.StatusAccepted, "POST /v1/rebalance?dry-run=false", "")
	f.await("moves", func() bool {
		return decode[journal.Change](t, f.send("GET "+started.header.Get("Location"), "")).Progress.Running == 4
	})
	f.want(http.StatusConflict, "POST /v1/remove-brokers?brokers=1&dry-run=false", "", "change 1")
	f.want(http.StatusConflict, "POST /v1/execute?dry-run=false", started.body)
	f.want(http.StatusOK, "GET /v1/partitions?reassigning=true", "", `"reassigning": true`)
	f.want(http.StatusOK, "GET /metrics", "", "kbal_change_moves_running{cluster=\"localhost:9092\"} 4\n")

	f.want(http.StatusOK, "POST /v1/throttle?rate=7MB", "")
	f.await("the new rate", func() bool {
		return f.model.State().Broker(4).Configs["follower.replication.throttled.rate"] == "7000000"
	})
	f.want(http.StatusOK, "POST /v1/pause?duration=1h", "", `"paused": true`)
	f.want(http.StatusOK, "POST /v1/resume", "{}", `"paused": false`)

	f.want(http.StatusOK, "POST /v1/cancel", "", `"state": "cancelled"`)
	if after, left := f.layout(), throttle.Settings(f.model.State()); after != before || len(left) > 0 {
		t.Errorf("the layout is %s, was %s; throttles left: %v", after, before, left)
	}
}

func TestAChangeHasARangeAndAWindow(t *testing.T) {
	f := newFixture(t, nil)
	f.want(http.StatusConflict, "POST /v1/window?window=always", "")
	day := time.Now().AddDate(0, 0, 3).Format("Mon")
	started := f.want(http.StatusAccepted,
		"POST /v1/rebalance?dry-run=false&throttle=1KB..8KB&time-zone=Asia/Tokyo&window="+day, "",
		`"window":"`+day+` Asia/Tokyo"`, `"throttle_floor_bytes_per_sec":1000`)
	f.want(http.StatusOK, "GET /v1/state", "", `T00:00:00+09:00"`, `"running": 0`)
	f.want(http.StatusOK, "POST /v1/window?window=always", "")
	f.await("a rate for the new broker", func() bool {
		return strings.Contains(f.send("GET /metrics", "").body,
			`kbal_change_rate_reason{broker="4",cluster="localhost:9092",reason=`)
	})
	f.want(http.StatusOK, "GET /metrics", "", `kbal_change_rate_bytes_per_second{broker="4",`)
	f.want(http.StatusOK, "POST /v1/throttle?rate=100MB..900MB", "", `"throttle_floor_bytes_per_sec": 100000000`)
	f.finish(started)
}

func TestTimersHealAndFeedTheMetrics(t *testing.T) {
	f := newFixture(t, func(s *config.Serve) { s.SampleInterval = 0 })
	f.server.session.Settings.Auto.HealAfter = 0
	f.model.StopBroker(3)
	f.want(http.StatusOK, "GET /v1/anomalies", "", `"severity": "critical"`)
	f.server.service.StartTimers()
	f.await("the repair", func() bool {
		f.model.Advance(config.Defaults().Serve.Interval)
		return strings.Fields(f.replicas())[2] == "0"
	})
	f.await("the run's metrics", func() bool {
		return strings.Contains(f.send("GET /metrics", "").body, "kbal_auto_last_run_moves{cluster=\"localhost:9092\"} 5\n")
	})
}
