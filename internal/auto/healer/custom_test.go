package healer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// flushTimes stands in for Prometheus. Broker 2's latest figures are slow, or with slow at 0 it fails.
func flushTimes(slow *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if slow.Load() == 0 {
			http.Error(w, "away", http.StatusServiceUnavailable)
			return
		}
		number := func(name string) float64 {
			n, _ := strconv.ParseFloat(r.FormValue(name), 64)
			return n
		}
		var series []string
		for id := 1; id <= 4; id++ {
			var points []string
			for at := number("start"); at <= number("end"); at += number("step") {
				value := int64(20)
				if id == 2 && at > number("end")-number("step")/2 && strings.Contains(r.FormValue("query"), "flush") {
					value = slow.Load()
				}
				points = append(points, fmt.Sprintf(`[%.3f,"%d"]`, at, value))
			}
			values := strings.Join(points, ",")
			series = append(series, fmt.Sprintf(`{"metric":{"instance":"kafka-%d"},"values":[%s]}`, id, values))
		}
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":"matrix","result":[%s]}}`, strings.Join(series, ","))
	}
}

func TestSlowBrokerIsAnnouncedOnceAndNothingMoves(t *testing.T) {
	var slow atomic.Int64
	server := httptest.NewServer(flushTimes(&slow))
	defer server.Close()
	w := newWorld(t, "....", fmt.Sprintf("{prometheus: {url: %q}, auto: {heal: [all]}}", server.URL))
	w.stripe("t", 4, 3, small, 1, 2, 3, 4)
	slow.Store(900)
	w.wantSays([]string{w.cronFor(15 * time.Minute).Anomalies[0].Hint}, "--demote-brokers 2")
	w.wantEvents("slow-broker/2/log flush time started")
	slow.Store(0)
	w.cronFor(15 * time.Minute)
	w.wantEvents("detector-failed/prometheus metrics started")
	slow.Store(20)
	w.cronFor(15 * time.Minute)
	w.wantEvents("slow-broker/2/log flush time ended", "detector-failed/prometheus metrics ended")
	if writes := w.Record().Writes(); writes != 0 {
		t.Errorf("%d writes", writes)
	}
}

func TestCustomDetectorSetsOffNoHealing(t *testing.T) {
	w := joined(t, small, `auto: {heal: [all], ignore: [{broker: 4}, {kind: replica-imbalance},
  {kind: leader-imbalance}, {kind: disk-imbalance}, {kind: goal-violation}],
  detectors: [{name: layout, command: "echo '{\"kind\":\"broker-down\",\"broker\":1,\"message\":\"m\"}'"}]}`)
	w.cronFor(time.Hour)
	w.wantEvents("layout:broker-down/1 started")
	w.wantCopies(0)
}

func TestCustomDetectorIsAnnouncedOnceAndItsFailureResolvesNothing(t *testing.T) {
	script := filepath.Join(t.TempDir(), "detector")
	w := newWorld(t, "abc", fmt.Sprintf(`auto: {detectors: [{name: mine, command: "sh %s"}]}`, script))
	w.stripe("orders", 3, 3, small, 1, 2, 3)
	for _, c := range []struct {
		script string
		events []string
	}{
		{`grep -q '"topic":"orders"' && echo '{"kind":"lag","topic":"orders","message":"behind"}'`,
			[]string{"mine:lag/orders started"}},
		{"exit 1", []string{"detector-failed/mine started"}},
		{"", []string{"detector-failed/mine ended", "mine:lag/orders ended"}},
	} {
		w.must(os.WriteFile(script, []byte(c.script), 0o600))
		w.cronFor(15 * time.Minute)
		w.wantEvents(c.events...)
	}
}
