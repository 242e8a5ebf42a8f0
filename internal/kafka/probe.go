package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/fault"
)

var errNoBrokers = errors.New("it lists no brokers")

// probe is what one address answers.
type probe struct {
	address    string
	advertised []string
	err        error
}

func (p probe) succeeded() bool { return p.err == nil }

// probeAll tries the addresses side by side, so that one that hangs costs nothing.
// After the first success, the others have only the time of grace.
func (o Options) probeAll(ctx context.Context, addresses []string, grace time.Duration) []probe {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	probes := make([]probe, len(addresses))
	var all sync.WaitGroup
	for i, address := range addresses {
		all.Go(func() {
			probes[i].address = address
			if probes[i].err = o.probe(ctx, &probes[i]); probes[i].succeeded() {
				time.AfterFunc(grace, cancel)
			}
		})
	}
	all.Wait()
	return probes
}

func (o Options) probe(ctx context.Context, p *probe) error {
	// franz-go heeds only the client's own context while it greets a broker and logs in.
	client, err := kgo.NewClient(append(o.clientOptions(p.address), kgo.WithContext(ctx))...)
	if err != nil {
		return err
	}
	defer client.Close()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	metadata, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	for _, broker := range metadata.Brokers {
		p.advertised = append(p.advertised, net.JoinHostPort(broker.Host, fmt.Sprint(broker.Port)))
	}
	if len(p.advertised) == 0 {
		return errNoBrokers
	}
	return nil
}

// checkAddresses refuses what is not HOST or HOST:PORT.
func checkAddresses(addresses []string) error {
	if len(addresses) == 0 {
		return fault.Refuse("bootstrap-server is empty")
	}
	for _, address := range addresses {
		if strings.Contains(address, "@") {
			return fault.Refuse("bootstrap-server takes no user or password").WithHint("give those in --command-config, or as sasl.username and sasl.password")
		}
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host, port, err = net.SplitHostPort(address + ":9092")
		}
		if number, _ := strconv.Atoi(port); err != nil || number < 1 || number > 65535 || host == "" || strings.ContainsAny(host, "/ \t") {
			return fault.Refuse("bootstrap-server: %q is not an address", address).WithHint("write it like k1:9092, with commas between several")
		}
	}
	return nil
}
