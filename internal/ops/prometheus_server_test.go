package ops

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"
)

// The stored history has a value of each series at every scrape.
const (
	scrapeInterval = 30 * time.Second
	scrapes        = 240
)

// historyStart is on the hour, so that tests see the same steps whenever they run.
var historyStart = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func scrapeTime(scrape int) time.Time {
	return historyStart.Add(time.Duration(scrape) * scrapeInterval)
}

// metricStore is history in the form of Prometheus's remote-write request.
type metricStore struct{ request []byte }

func message(to []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(to, field, protowire.BytesType), value)
}

func (s *metricStore) gauge(name string, labels map[string]string, value func(scrape int) float64) {
	labels = maps.Clone(labels)
	labels["__name__"] = name
	var series []byte
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		series = message(series, 1, message(message(nil, 1, []byte(label)), 2, []byte(labels[label])))
	}
	for scrape := range scrapes + 1 {
		sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(value(scrape)))
		sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType),
			uint64(scrapeTime(scrape).UnixMilli()))
		series = message(series, 2, sample)
	}
	s.request = message(s.request, 1, series)
}

// counter adds a series that grows at the given rate, and starts again from zero once, as at a restart.
func (s *metricStore) counter(name string, labels map[string]string, perSecond func(scrape int) float64) {
	total := 1e6
	s.gauge(name, labels, func(scrape int) float64 {
		if scrape == scrapes/3 {
			total = 0
		}
		total += perSecond(scrape) * scrapeInterval.Seconds()
		return total
	})
}

// startPrometheus runs a real server on loopback that holds the history, and returns its address.
func startPrometheus(t *testing.T, history *metricStore) string {
	program, err := exec.LookPath("prometheus")
	if err != nil {
		const advice = "prometheus 2.33 or later is needed on PATH: install Debian's or conda-forge's"
		if os.Getenv("CI") == "true" {
			t.Fatal(advice)
		}
		fmt.Fprintf(os.Stderr, "SKIPPED %s: %s\n", t.Name(), advice)
		t.Skip(advice)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		err = listener.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	server := exec.CommandContext(t.Context(), program, "--config.file="+os.DevNull, "--storage.tsdb.path="+t.TempDir(),
		"--web.listen-address="+address, "--web.enable-remote-write-receiver", "--log.level=error")
	server.Stderr = t.Output()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })

	body := snappy.Encode(nil, history.request)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err = remoteWrite("http://"+address, body); err == nil {
			return "http://" + address
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func remoteWrite(url string, body []byte) error {
	response, err := http.Post(url+"/api/v1/write", "application/x-protobuf", bytes.NewReader(body))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusNoContent {
		err = fmt.Errorf("remote write: %s", response.Status)
	}
	_ = response.Body.Close()
	return err
}
