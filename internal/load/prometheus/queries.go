package prometheus

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
)

// Off in place of a query says that the figure is not to be asked for.
const Off = "none"

// Queries holds the PromQL for each figure. An empty one stands for the default.
// In them $broker is the broker label's name, $labels the configured matchers, and $interval the range of a rate.
type Queries struct {
	// BytesIn and BytesOut give clients' bytes per second, by broker and topic.
	BytesIn, BytesOut string
	// The others have a series for each broker: the bytes per second that it
	// fetches as a follower, the cores in use, the cores it has, and milliseconds.
	ReplicationBytesIn, CPU, Cores, FlushTime string
}

// defaultQueries are keyed by the style of the metrics' names.
var defaultQueries = map[string]Queries{
	"jmx-exporter": {
		BytesIn:            `sum by ($broker, topic) (rate(kafka_server_brokertopicmetrics_bytesin_total{topic!="",$labels}[$interval]))`,
		BytesOut:           `sum by ($broker, topic) (rate(kafka_server_brokertopicmetrics_bytesout_total{topic!="",$labels}[$interval]))`,
		ReplicationBytesIn: `sum by ($broker) (rate(kafka_server_brokertopicmetrics_replicationbytesin_total{topic="",$labels}[$interval]))`,
		// Every exporter has this metric, so it is narrowed to the targets that are brokers.
		CPU:       `sum by ($broker) (rate(process_cpu_seconds_total{$labels}[$interval]) and on (job, instance) kafka_server_brokertopicmetrics_bytesin_total{$labels})`,
		Cores:     `max by ($broker) (java_lang_operatingsystem_availableprocessors{$labels})`,
		FlushTime: `max by ($broker) (kafka_log_logflushstats_logflushrateandtimems{quantile="0.99",$labels})`,
	},
	"msk": {
		BytesIn:            `sum by ($broker, topic) (kafka_server_BrokerTopicMetrics_OneMinuteRate{name="BytesInPerSec",topic!="",$labels})`,
		BytesOut:           `sum by ($broker, topic) (kafka_server_BrokerTopicMetrics_OneMinuteRate{name="BytesOutPerSec",topic!="",$labels})`,
		ReplicationBytesIn: `sum by ($broker) (kafka_server_BrokerTopicMetrics_OneMinuteRate{name="ReplicationBytesInPerSec",topic="",$labels})`,
		CPU:                `sum by ($broker) (1 - rate(node_cpu_seconds_total{mode="idle",$labels}[$interval]))`,
		Cores:              `count by ($broker) (node_cpu_seconds_total{mode="idle",$labels})`,
		FlushTime:          `max by ($broker) (kafka_log_LogFlushStats_999thPercentile{name="LogFlushRateAndTimeMs",$labels})`,
	},
}

// Label narrows every query to the series that have it.
type Label struct {
	Name, Value string
}

var labelName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func checkLabelName(key, name string) error {
	if !labelName.MatchString(name) {
		return fault.Refuse("prometheus.%s: %q is not a label name", key, name).WithHint("a label name has only letters, digits and _")
	}
	return nil
}

// expand returns the queries to send. A label's value enters them only as a quoted string, and its name only if it is a plain name.
func (o Options) expand() (Queries, error) {
	defaults, ok := defaultQueries[o.Names]
	if !ok {
		return Queries{}, fault.Refuse("prometheus.names: %q is not known", o.Names).
			WithHint("the known styles are %s; for others, set prometheus.queries", words.List(slices.Sorted(maps.Keys(defaultQueries))))
	}
	if err := checkLabelName("broker-label", o.BrokerLabel); err != nil {
		return Queries{}, err
	}
	var matchers []string
	for _, label := range o.Labels {
		if err := checkLabelName("labels", label.Name); err != nil {
			return Queries{}, err
		}
		matchers = append(matchers, label.Name+"="+strconv.Quote(label.Value))
	}
	// One pass, so that a placeholder inside a value stays text.
	fill := strings.NewReplacer("$broker", o.BrokerLabel, "$labels", strings.Join(matchers, ","), "$interval", promDuration(o.Interval))
	pick := func(own, usual string) string { return fill.Replace(cmp.Or(strings.TrimSpace(own), usual)) }
	return Queries{
		BytesIn:            pick(o.Queries.BytesIn, defaults.BytesIn),
		BytesOut:           pick(o.Queries.BytesOut, defaults.BytesOut),
		ReplicationBytesIn: pick(o.Queries.ReplicationBytesIn, defaults.ReplicationBytesIn),
		CPU:                pick(o.Queries.CPU, defaults.CPU),
		Cores:              pick(o.Queries.Cores, defaults.Cores),
		FlushTime:          pick(o.Queries.FlushTime, defaults.FlushTime),
	}, nil
}

func promDuration(d time.Duration) string { return model.Duration(d).String() }
