package bench

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// usageFileVariable turns the test binary into a launcher that writes a command's usage to that file.
const usageFileVariable = "BENCH_USAGE_FILE"

// workDir holds the built binary.
var workDir string

func TestMain(m *testing.M) {
	if err := runMain(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runMain(m *testing.M) (err error) {
	if file := os.Getenv(usageFileVariable); file != "" {
		return launch(file, os.Args[1:])
	}
	if workDir, err = os.MkdirTemp("", "kbal-bench-"); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("benchmarks failed")
	}
	return errors.Join(err, os.RemoveAll(workDir))
}

// usage is what one process took.
type usage struct {
	WallSeconds, CPUSeconds float64
	PeakBytes               int64
	Exit                    int
}

// launch runs a command and records its usage. A child's peak memory starts at
// its parent's, so the parent must be this small process and not the one that generated the cluster.
func launch(usageFile string, args []string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	start := time.Now()
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	state := cmd.ProcessState
	data, err := json.Marshal(usage{
		WallSeconds: time.Since(start).Seconds(), CPUSeconds: (state.UserTime() + state.SystemTime()).Seconds(),
		PeakBytes: peakBytes(state), Exit: state.ExitCode(),
	})
	if err != nil {
		return err
	}
	return os.WriteFile(usageFile, data, 0o600)
}

var buildKbal = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(workDir, "kbal.exe")
	if output, err := exec.Command("go", "build", "-o", binary, "../../cmd/kbal").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build kbal: %w\n%s", err, output)
	}
	return binary, nil
})

// output is what a run of kbal printed.
type output struct{ stdout, stderr []byte }

// measure runs kbal in an empty home folder, once for each of the benchmark's
// iterations, and reports its mean wall and CPU time and its peak memory. Kbal must exit 0.
func measure(b *testing.B, args ...string) output {
	b.Helper()
	printed, _ := measureUsage(b, args...)
	return printed
}

// measureUsage is measure, and also returns the mean times.
func measureUsage(b *testing.B, args ...string) (printed output, mean usage) {
	b.Helper()
	var sum usage
	for b.Loop() {
		var used usage
		printed, used = runOnce(b, args)
		sum.WallSeconds += used.WallSeconds
		sum.CPUSeconds += used.CPUSeconds
		sum.PeakBytes = max(sum.PeakBytes, used.PeakBytes)
	}
	mean = usage{WallSeconds: sum.WallSeconds / float64(b.N), CPUSeconds: sum.CPUSeconds / float64(b.N)}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(mean.WallSeconds, "wall-s")
	b.ReportMetric(mean.CPUSeconds, "cpu-s")
	b.ReportMetric(float64(sum.PeakBytes)/(1<<20), "peak-MiB")
	return printed, mean
}

func kbalBinary(b *testing.B) string {
	b.Helper()
	binary, err := buildKbal()
	if err != nil {
		b.Fatal(err)
	}
	return binary
}

func runOnce(b *testing.B, args []string) (output, usage) {
	b.Helper()
	self, err := os.Executable()
	if err != nil {
		b.Fatal(err)
	}
	home := b.TempDir()
	usageFile := filepath.Join(home, "usage.json")
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(self, append([]string{kbalBinary(b)}, args...)...)
	cmd.Env = []string{usageFileVariable + "=" + usageFile, "HOME=" + home, "USERPROFILE=" + home}
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		b.Fatalf("%v\n%s", err, &stderr)
	}
	var used usage
	data, err := os.ReadFile(usageFile)
	if err == nil {
		err = json.Unmarshal(data, &used)
	}
	if err != nil || used.Exit != 0 {
		b.Fatalf("kbal exited %d (%v)\n%s", used.Exit, err, &stderr)
	}
	return output{stdout.Bytes(), stderr.Bytes()}, used
}
