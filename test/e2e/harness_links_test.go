//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"testing"

	"golang.org/x/time/rate"
)

// packetBytes is how much one connection sends before the next on its link has a turn.
const packetBytes = 16 << 10

// links holds two limiters for each broker, for what it takes and for what it sends. All its connections share them.
type links []*rate.Limiter

// linkedCluster starts a cluster whose brokers advertise proxies, so that clients and followers alike use the links.
// These have no limit at first.
func linkedCluster(t testing.TB, spec clusterSpec) (*testCluster, links) {
	t.Helper()
	spec.port = freePorts(t)
	proxies := spec.port + portsPerCluster/2
	spec.properties = append(spec.properties, fmt.Sprintf("advertised.listeners=PLAINTEXT://%s{id}", loopback(proxies/10)))
	var all links
	for id := 1; id <= spec.brokers; id++ {
		listener, err := net.Listen("tcp", loopback(proxies+id))
		must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		in, out := rate.NewLimiter(rate.Inf, 4*packetBytes), rate.NewLimiter(rate.Inf, 4*packetBytes)
		all = append(all, in, out)
		go proxy(listener, loopback(spec.port+id-1), in, out)
	}
	return ownCluster(t, spec), all
}

func (l links) limit(bytesPerSec rate.Limit) {
	for _, limiter := range l {
		limiter.SetLimit(bytesPerSec)
	}
}

func proxy(listener net.Listener, address string, in, out *rate.Limiter) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		broker, err := net.Dial("tcp", address)
		if err != nil {
			_ = client.Close()
			continue
		}
		go relay(broker, client, in)
		go relay(client, broker, out)
	}
}

func relay(to, from net.Conn, limiter *rate.Limiter) {
	defer func() { _ = to.Close() }()
	for packet := make([]byte, packetBytes); ; {
		n, err := from.Read(packet)
		if err != nil || limiter.WaitN(context.Background(), n) != nil {
			return
		}
		if _, err := to.Write(packet[:n]); err != nil {
			return
		}
	}
}
