package prometheus

import (
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
)

// numberedName finds the id in "3", "kafka-3", "kafka3:9404" and "b-3.example.com", but not in an IP address.
var numberedName = regexp.MustCompile(`^(?:[A-Za-z][\w-]*?)?(\d+)(?::\d+|\.[\w.-]*[A-Za-z][\w.:-]*)?$`)

// Cluster is what tells which broker a series belongs to.
type Cluster struct {
	Snapshot *cluster.Snapshot
	// Hosts holds the names that brokers advertise, where they are known.
	Hosts map[int32]string
}

func compilePattern(pattern string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fault.Refuse("prometheus.broker-pattern: %w", err)
	}
	if compiled.NumSubexp() != 1 {
		return nil, fault.Refuse("prometheus.broker-pattern: %q must have one group in parentheses, which holds the broker's id", pattern).
			WithHint(`write it like 'kafka-(\d+)'`)
	}
	return compiled, nil
}

// brokerOf returns the broker that a value of the broker label stands for. It
// goes by the configured list and pattern, or without those by host name and then by a number in the name.
func (c *Client) brokerOf(value string, of Cluster) (int32, bool) {
	id, found := c.options.Brokers[value]
	switch {
	case found:
	case c.pattern != nil:
		id, found = idIn(c.pattern, value)
	case len(c.options.Brokers) == 0:
		if id, found = of.brokerAt(value); !found {
			id, found = idIn(numberedName, value)
			found = found && of.mayBe(id, value)
		}
	}
	return id, found && of.Snapshot.Broker(id) != nil
}

func idIn(pattern *regexp.Regexp, value string) (int32, bool) {
	groups := pattern.FindStringSubmatch(value)
	if groups == nil {
		return 0, false
	}
	id, err := strconv.ParseInt(groups[1], 10, 32)
	return int32(id), err == nil
}

// brokerAt returns the one broker that advertises the host in an address.
func (c Cluster) brokerAt(address string) (id int32, found bool) {
	host := hostOf(address)
	for candidate, advertised := range c.Hosts {
		if sameHost(host, advertised) {
			if found {
				return 0, false
			}
			id, found = candidate, true
		}
	}
	return id, found
}

// mayBe reports whether a numbered name may stand for the broker. One in a
// domain may not if the broker advertises a name in that form too: it is another cluster's.
func (c Cluster) mayBe(id int32, address string) bool {
	host, advertised := hostOf(address), c.Hosts[id]
	name, _, inDomain := strings.Cut(host, ".")
	return !inDomain || !strings.HasPrefix(advertised, name+".") || sameHost(host, advertised)
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

// sameHost also takes a short name for the full one that starts with it.
func sameHost(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	if net.ParseIP(a) != nil || net.ParseIP(b) != nil {
		return a == b
	}
	return a == b || strings.HasPrefix(a, b+".") || strings.HasPrefix(b, a+".")
}
