package ops

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/planner"
)

// sessionWithCapacityFile has brokers 1 to 4, of which the file knows 1 and 2.
func sessionWithCapacityFile(t *testing.T) (*Session, *warningLog) {
	const capacity = `"capacity":{"DISK":{"/d":"1"},"CPU":"100","NW_IN":"2","NW_OUT":"3"}`
	settings, log := config.Defaults(), &warningLog{}
	settings.Load.CapacityFile = filepath.Join(t.TempDir(), "capacity.json")
	text := `{"brokerCapacities":[{"brokerId":"1",` + capacity + `},{"brokerId":"2",` + capacity + `}]}`
	if err := os.WriteFile(settings.Load.CapacityFile, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	s := &Session{Settings: settings, Clock: clock.Real{}, Log: log, Backend: &Backend{}, Offline: watchedCluster(t)}
	return s, log
}

func TestABrokersEntryBeatsTheFileWhichBeatsTheDefault(t *testing.T) {
	s, _ := sessionWithCapacityFile(t)
	s.Settings.Load.Capacity = config.Capacity{Disk: 500, NetworkIn: 600, Cores: 4}
	s.Settings.Brokers = []config.Broker{{ID: 2, Disk: 700, Cores: 16}, {ID: 4, NetworkOut: 800}}
	options, err := s.PlanOptions(t.Context(), s.Offline, planner.Options{})
	want := map[int32]planner.Capacity{
		// The file's 100% gives way to cores.
		1: {LogDirBytes: map[string]int64{"/d": 1 << 20}, NetworkInBytesPerSec: 2048, NetworkOutBytesPerSec: 3072, CPU: 4},
		2: {DiskBytes: 700, NetworkInBytesPerSec: 2048, NetworkOutBytesPerSec: 3072, CPU: 16},
		3: {DiskBytes: 500, NetworkInBytesPerSec: 600, CPU: 4},
		4: {DiskBytes: 500, NetworkInBytesPerSec: 600, NetworkOutBytesPerSec: 800, CPU: 4},
	}
	if diff := cmp.Diff(want, options.Capacities); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAMissingCapacityStopsBalancingButNoRepair(t *testing.T) {
	s, log := sessionWithCapacityFile(t)
	s.Offline.Broker(4).Down = true
	const want = "has no capacity for broker 3"
	_, err := s.PlanOptions(t.Context(), s.Offline, planner.Options{})
	if fault.KindOf(err) != fault.Refused || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("balancing got %v", err)
	}
	options, err := s.PlanOptions(t.Context(), s.Offline, planner.Options{Strategy: planner.Repair})
	if err != nil || !strings.Contains(log.String(), want) || len(options.Capacities) != 2 {
		t.Errorf("a repair got %v and %v, with the warnings %q", options.Capacities, err, log)
	}
}
