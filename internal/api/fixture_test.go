package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
)

// fixture is a server on loopback in front of a model: 8 partitions on brokers 1
// to 3, and broker 4 empty. The model's time stands still, so a move runs until the test lets it end.
type fixture struct {
	*testing.T
	model  *sim.Cluster
	server *Server
	url    string
	client *http.Client
	header http.Header
}

type testLog struct{ *testing.T }

func (l testLog) Note(text string) { l.Log("note:", text) }

func (l testLog) Warn(text string) { l.Log("warning:", text) }

func newSession(t *testing.T, adjust func(*config.Serve)) (*ops.Session, *sim.Cluster) {
	snapshot := &cluster.Snapshot{ClusterID: "c1", Brokers: []cluster.Broker{{ID: 1}, {ID: 2}, {ID: 3}, {ID: 4}}}
	for i := range int32(8) {
		snapshot.Partitions = append(snapshot.Partitions, cluster.Partition{
			PartitionID: cluster.PartitionID{Topic: "orders", Number: i},
			Replicas:    []int32{i%3 + 1, (i+1)%3 + 1}, SizeBytes: cluster.Known[int64](1e9),
		})
	}
	if err := snapshot.Normalize(); err != nil {
		t.Fatal(err)
	}
	model, store := sim.New(snapshot, sim.Options{}), new(state.Memory)
	settings := config.Defaults()
	settings.Serve.Listen, settings.Execution.PollInterval = "127.0.0.1:0", 100*time.Millisecond
	if adjust != nil {
		adjust(&settings.Serve)
	}
	return &ops.Session{Settings: settings, Clock: clock.Real{}, Log: testLog{t}, Backend: &ops.Backend{
		Connect:   func(context.Context) (admin.Cluster, error) { return model, nil },
		OpenStore: func(context.Context, string) (state.Store, error) { return store, nil },
	}}, model
}

func newFixture(t *testing.T, adjust func(*config.Serve), tune ...func(*Server)) *fixture {
	session, model := newSession(t, adjust)
	service := ops.NewService(t.Context(), session, ops.AutoRequest{})
	server, err := New(session, service)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range tune {
		f(server)
	}
	listener, url, err := server.Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
		service.Wait()
	})
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return &fixture{T: t, model: model, server: server, url: url, client: client, header: http.Header{}}
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send makes a request such as "GET /v1/state".
func (f *fixture) send(request, body string) reply {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(f.Context(), method, f.url+path, strings.NewReader(body))
	if err != nil {
		return reply{body: err.Error()}
	}
	r.Header, r.Host = f.header, f.header.Get("Host")
	response, err := f.client.Do(r)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{body: err.Error()}
	}
	return reply{response.StatusCode, response.Header, string(text)}
}

func (f *fixture) want(status int, request, body string, texts ...string) reply {
	f.Helper()
	r := f.send(request, body)
	if r.status != status {
		f.Fatalf("%s: status %d, want %d: %s", request, r.status, status, r.body)
	}
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			f.Errorf("%s: no %q in %s", request, text, r.body)
		}
	}
	return r
}

func decode[T any](t *testing.T, r reply) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.body), &value); err != nil {
		t.Fatalf("%v in %s", err, r.body)
	}
	return value
}

func (f *fixture) await(what string, reached func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !reached(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("still waiting for %s", what)
		}
	}
}

// finish lets the model's time pass, and polls a change until it is done.
func (f *fixture) finish(started reply) {
	f.Helper()
	f.await("the change to end", func() bool {
		f.model.Advance(10 * time.Second)
		polled := f.want(http.StatusOK, "GET "+started.header.Get("Location"), "")
		return decode[journal.Change](f.T, polled).State == journal.Done
	})
}

func (f *fixture) layout() string {
	var lists [][]int32
	for _, p := range f.model.State().Partitions {
		lists = append(lists, p.Replicas)
	}
	return fmt.Sprint(lists)
}

func (f *fixture) usage(figure func(cluster.Usage) int) string {
	var counts []int
	for _, u := range f.model.State().Usage() {
		counts = append(counts, figure(u))
	}
	return fmt.Sprint(counts)
}

func (f *fixture) replicas() string { return f.usage(func(u cluster.Usage) int { return u.Replicas }) }
