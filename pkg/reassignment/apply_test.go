package reassignment_test

import (
	"testing"

	"github.com/kbal/kbal/pkg/cluster"
)

// clusterOf returns brokers 1 to 4, of which 4 is down, with partition t-0 and one that no plan names.
func clusterOf(t *testing.T, fields string) *cluster.Snapshot {
	t.Helper()
	s, err := cluster.Parse([]byte(`{"version":1,
		"brokers":[{"id":1},{"id":2},{"id":3},{"id":4,"alive":false}],"partitions":[
		{"topic":"s","partition":0,"replicas":[1]}, {"topic":"t","partition":0,` + fields + `}]}`))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestApply(t *testing.T) {
	for name, c := range map[string]struct{ before, target, after string }{
		"what is unknown stays so": {`"replicas":[1,2]`, `"replicas":[3,2]`, `"replicas":[3,2]`},
		"a new copy is in sync, has the leader's size and leads": {
			`"replicas":[1,2],"leader":1,"isr":[1,2],"log_dirs":["/a","/b"],"replica_bytes":[9,7],"size_bytes":9`,
			`"replicas":[3,2]`,
			`"replicas":[3,2],"leader":3,"isr":[3,2],"log_dirs":["","/b"],"replica_bytes":[9,7],"size_bytes":9`,
		},
		"a dead preferred leader does not lead": {
			`"replicas":[1,4],"leader":1,"isr":[1],"offline":[4]`, `"replicas":[4,1]`,
			`"replicas":[4,1],"leader":1,"isr":[1],"offline":[4]`,
		},
		"a repair drops the offline replica": {
			`"replicas":[1,4],"leader":1,"isr":[1],"offline":[4]`, `"replicas":[1,2]`, `"replicas":[1,2],"leader":1,"isr":[1,2]`,
		},
		"a running move ends": {
			`"replicas":[2,1],"leader":1,"isr":[1],"adding":[2],"removing":[1],"replica_bytes":[1,9],"size_bytes":9`,
			`"replicas":[2]`,
			`"replicas":[2],"leader":2,"isr":[2],"replica_bytes":[9],"size_bytes":9`,
		},
		"a replica changes disks": {
			`"replicas":[1,2],"log_dirs":["/a","/a"]`, `"replicas":[1,2],"log_dirs":["any","/b"]`,
			`"replicas":[1,2],"log_dirs":["/a","/b"]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			before, plan, want := clusterOf(t, c.before), parse(t, planOf(c.target)), clusterOf(t, c.after)
			after, err := plan.Apply(before)
			same(t, "error", err, nil)
			same(t, "after", after, want)
			usage, err := plan.UsageAfter(before)
			same(t, "error", err, nil)
			same(t, "usage", usage, want.Usage())
			same(t, "before", before, clusterOf(t, c.before))
		})
	}
}

func TestAPlanForAnotherClusterIsRefused(t *testing.T) {
	s := clusterOf(t, `"replicas":[1]`)
	for text, want := range map[string]string{
		planOf(`"replicas":[9]`): "broker 9, which the cluster lacks",
		fixture(t):               "the cluster has no partition orders-0",
	} {
		_, err := parse(t, text).Apply(s)
		refused(t, err, want)
		_, err = parse(t, text).UsageAfter(s)
		refused(t, err, want)
	}
}
