package prometheus

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/secret"
	"github.com/kbal/kbal/pkg/cluster"
)

var four = Cluster{Snapshot: &cluster.Snapshot{Brokers: []cluster.Broker{{ID: 0}, {ID: 1}, {ID: 2}, {ID: 10}}}}

func options(url string) config.Prometheus {
	return config.Prometheus{
		URL: secret.Text(url), Timeout: time.Minute, Interval: 5 * time.Minute, Names: "jmx-exporter",
		BrokerLabel: "instance",
	}
}

func connect(t *testing.T, o config.Prometheus) *Client {
	t.Helper()
	c, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func TestLabelValuesAreMatchedToBrokers(t *testing.T) {
	const none = -1
	hosts := four
	hosts.Hosts = map[int32]string{0: "kafka-1.prod.example", 1: "192.0.2.7", 2: "b-2.prod.example"}
	listed, patterned := options("http://127.0.0.1:1"), options("http://127.0.0.1:1")
	listed.Brokers, patterned.BrokerPattern = []config.BrokerValue{{ID: 2, Value: "oak"}}, `^node(\d+)x`
	for _, c := range []struct {
		options config.Prometheus
		of      Cluster
		want    map[string]int32
	}{
		{options("http://127.0.0.1:1"), four, map[string]int32{
			"2": 2, "kafka-10": 10, "kafka2:9404": 2, "my-3-kafka-0": 0, "b-1.abc.example:11001": 1,
			"10.0.0.1:9404": none, "10.0.0.1": none, "[::1]:2": none, "localhost:1": none,
			"kafka-7": none, "": none, "99999999999": none,
		}},
		{options("http://127.0.0.1:1"), hosts, map[string]int32{
			"kafka-1:9404": 0, "KAFKA-1.prod.example": 0, "192.0.2.7:9404": 1,
			"192.0.2.70:9404": none, "b-2.test.example:11001": none,
		}},
		{listed, four, map[string]int32{"oak": 2, "kafka-1": none}},
		{patterned, four, map[string]int32{"node1x7": 1, "kafka-1": none}},
	} {
		client := connect(t, c.options)
		for value, want := range c.want {
			if id, ok := client.match(value, c.of); ok != (want != none) || (ok && id != want) {
				t.Errorf("%q is broker %d (%v), want %d", value, id, ok, want)
			}
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*config.Prometheus){
		"is not an http or https address":    func(o *config.Prometheus) { o.URL = "admin:hunter2@prometheus:9090" },
		`prometheus.names: "datadog"`:        func(o *config.Prometheus) { o.Names = "datadog" },
		`broker-label: "a) or (b" is not`:    func(o *config.Prometheus) { o.BrokerLabel = "a) or (b" },
		`labels: "a=\"\"}" is not`:           func(o *config.Prometheus) { o.Labels = []config.Label{{Name: `a=""}`}} },
		"must have one group in parentheses": func(o *config.Prometheus) { o.BrokerPattern = `kafka-\d+` },
		"missing closing )":                  func(o *config.Prometheus) { o.BrokerPattern = `kafka-(\d+` },
		"token-file: cannot read": func(o *config.Prometheus) {
			o.TokenFile = filepath.Join(t.TempDir(), "absent")
		},
	} {
		o := options("http://127.0.0.1:1")
		change(&o)
		_, err := New(o)
		if fault.KindOf(err) != fault.Refused || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestAServerThatFailsIsNamedWithoutItsSecrets(t *testing.T) {
	closed := serve(t, nil)
	closed.Close()
	answering := func(status int, body string) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}).URL
	}
	hanging := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	for _, c := range []struct{ url, want string }{
		{closed.URL, "cannot reach Prometheus at"},
		{hanging.URL, "did not answer within"},
		{answering(http.StatusUnauthorized, ""), "401"},
		{answering(http.StatusBadGateway, "<html>"), "502"},
		{answering(http.StatusOK, "<html>\x1b[2J"), "failed the bytes-in query"},
	} {
		o := options(strings.Replace(c.url, "//", "//admin:hunter2@", 1) + "?key=hunter2")
		if c.url == hanging.URL {
			o.Timeout = 50 * time.Millisecond
		}
		h, _, err := connect(t, o).History(t.Context(), four, time.Now(), time.Hour)
		text := fmt.Sprint(err)
		if h != nil || !strings.Contains(text, c.want) || !strings.Contains(text, c.url) ||
			strings.Contains(text, "hunter2") || strings.Contains(text, "\x1b") {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

func TestCredentialsAreSent(t *testing.T) {
	sent := make(chan string, 100)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		sent <- r.Header.Get("Authorization")
		w.WriteHeader(http.StatusForbidden)
	})
	basic, token := options(strings.Replace(server.URL, "//", "//admin:pw@", 1)), options(server.URL)
	token.TokenFile = filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token.TokenFile, []byte("\uFEFFs3cret\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, o := range map[string]config.Prometheus{"Basic YWRtaW46cHc=": basic, "Bearer s3cret": token} {
		_, _, _ = connect(t, o).Anomalies(t.Context(), four, time.Now(), time.Hour)
		if got := <-sent; got != want {
			t.Errorf("sent %q, want %q", got, want)
		}
		for len(sent) > 0 {
			<-sent
		}
	}
}
