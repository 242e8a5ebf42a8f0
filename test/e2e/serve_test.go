//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
)

const serveToken = "a-token-for-tests"

// server is a running kbal serve, and a client of it.
type server struct {
	*process
	url string
}

func (o operator) serve(args ...string) *server {
	o.t.Helper()
	p := o.withEnv("KBAL_SERVE_TOKEN=" + serveToken).
		start(append([]string{"serve", "--listen", "127.0.0.1:0", "--interval", "2s"}, args...)...)
	p.awaitOutput(" on http://")
	return &server{p, regexp.MustCompile(`http://\S+`).FindString(p.stderr.String())}
}

// call makes a request such as "GET /v1/state", and returns the answer's body and Location.
func (s *server) call(status int, request, body string) (text, location string) {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	must(s.t, err)
	r.Header.Set("Authorization", "Bearer "+serveToken)
	response, err := http.DefaultClient.Do(r)
	must(s.t, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	must(s.t, err)
	if response.StatusCode != status {
		s.t.Fatalf("%s: status %d, want %d: %s\n%s", request, response.StatusCode, status, answer, s.stderr.String())
	}
	return string(answer), response.Header.Get("Location")
}

func (s *server) awaitChange(location, state string) {
	s.t.Helper()
	eventually(s.t, "the change to be "+state, func() error {
		var change struct {
			State string `json:"state"`
		}
		text, _ := s.call(http.StatusOK, "GET "+location, "")
		if must(s.t, json.Unmarshal([]byte(text), &change)); change.State != state {
			return fmt.Errorf("it is %s\n%s", text, s.stderr.String())
		}
		return nil
	})
}

func TestServeRebalancesAndCancels(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	c.createTopic("orders", rotations(4, 2, 1, 2))
	orders := c.fill("orders", heldBytes)
	s := c.kbal().serve()

	const query = "?topics=orders&disable-rack-aware=true"
	proposal, _ := s.call(http.StatusOK, "GET /v1/proposal"+query, "")
	s.call(http.StatusOK, "POST /v1/execute", proposal)
	_, change := s.call(http.StatusAccepted, "POST /v1/rebalance"+query+"&dry-run=false", "")
	s.awaitChange(change, "done")
	c.awaitPlan(proposal)
	c.awaitShares("orders", c.live(), 2, 1)
	c.awaitThrottles(nil)

	balanced := c.replicas("orders")
	_, change = s.call(http.StatusAccepted,
		"POST /v1/remove-brokers"+query+"&brokers=4&dry-run=false&throttle="+holdingRate, "")
	c.awaitMoving(2)
	s.call(http.StatusConflict, "POST /v1/rebalance?dry-run=false", "")
	s.call(http.StatusOK, "POST /v1/cancel", "")
	s.awaitChange(change, "cancelled")
	c.awaitLists("orders", balanced)
	c.awaitThrottles(nil)
	c.checkRecords(orders)

	if metrics, _ := s.call(http.StatusOK, "GET /metrics", ""); !strings.Contains(metrics, "kbal_auto_last_run_success") {
		t.Errorf("no pass of auto in the metrics:\n%s", metrics)
	}
	s.signal(syscall.SIGTERM)
	if log := s.wait().wantExit(0); strings.Contains(log.String(), serveToken) {
		t.Errorf("the token is in the log: %v", log)
	}
}

func TestSecondServerFinishesWhatAKilledOneBegan(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	c.createTopic("orders", rotations(4, 2, 1, 2))
	orders := c.fill("orders", heldBytes)
	first, second := c.kbal().serve("--state", "kafka"), c.kbal().serve("--state", "kafka")

	plan, change := first.call(http.StatusAccepted,
		"POST /v1/rebalance?topics=orders&disable-rack-aware=true&dry-run=false&concurrency=2&throttle="+holdingRate, "")
	c.awaitMoving(2)
	second.awaitChange(change, "pending")
	second.call(http.StatusConflict, "POST /v1/rebalance?dry-run=false", "")

	first.kill()
	second.call(http.StatusOK, "POST /v1/throttle?rate=10MB", "")
	second.awaitChange(change, "done")
	c.awaitPlan(plan)
	c.awaitShares("orders", c.live(), 2, 1)
	c.awaitThrottles(nil)
	c.checkRecords(orders)
}
