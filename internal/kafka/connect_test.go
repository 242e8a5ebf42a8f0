package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kbal/kbal/internal/fault"
)

// silentPort accepts connections and never answers, as a frozen broker does.
func silentPort(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func closedPort(t *testing.T) string {
	listener := silentPort(t)
	_ = listener.Close()
	return listener.Addr().String()
}

func TestConnectNamesEachAddressThatFails(t *testing.T) {
	t.Parallel()
	other := silentPort(t)
	go func() {
		if conn, err := other.Accept(); err == nil {
			fmt.Fprint(conn, "SSH-2.0-Other\r\n")
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	silent, closed, notKafka := silentPort(t).Addr().String(), closedPort(t), other.Addr().String()
	began := time.Now()
	_, err := Connect(t.Context(), Options{Bootstrap: []string{silent, closed, notKafka}})
	t.Logf("after %v: %v", time.Since(began), err)
	for _, want := range []string{
		silent + ": no answer in time", closed + ": connection refused", notKafka + ": what answers there is not Kafka",
	} {
		if !strings.Contains(fmt.Sprint(err), want) || fault.KindOf(err) != fault.Failed {
			t.Errorf("got %v, want a failure with %q", err, want)
		}
	}
}

func TestConnectPassesOverAnAddressThatHangs(t *testing.T) {
	fake, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer fake.Close()
	silent, live := silentPort(t).Addr().String(), fake.ListenAddrs()[0]
	seeds, err := Options{Bootstrap: []string{silent, live}}.usableSeeds(t.Context())
	if err != nil || !slices.Equal(seeds, []string{live}) {
		t.Errorf("the seeds are %v, error %v", seeds, err)
	}
}

func TestConnectEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	_, err := Connect(ctx, Options{Bootstrap: []string{silentPort(t).Addr().String()}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAddressesAreCheckedBeforeAnyIsDialled(t *testing.T) {
	if err := checkAddresses([]string{"k1", "k1:9093", "[::1]:9092", "[::1]", "10.0.0.1"}); err != nil {
		t.Error(err)
	}
	for _, bad := range []string{
		"", ":9092", "k1:", "k1:port", "k1:70000", "k1:9092 k2:9092", "k1:9092/kafka", "SSL://k1:9093",
		"ops:s3cret@k1:9092",
	} {
		err := checkAddresses([]string{"k1:9092", bad})
		if fault.KindOf(err) != fault.Refused || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gives %v", bad, err)
		}
	}
}
