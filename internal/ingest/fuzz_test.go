package ingest_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ingest"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// seed adds the samples whose names match pattern, each whole and cut in half, and some texts.
func seed(f *testing.F, pattern string, texts ...string) {
	f.Helper()
	paths, err := filepath.Glob(filepath.Join(samples, "*", pattern))
	if err != nil || len(paths) == 0 {
		f.Fatalf("no sample matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(content)
		f.Add(content[:len(content)/2])
	}
	for _, content := range texts {
		f.Add([]byte(content))
	}
}

// accepted reports whether there is no error, and fails on one that is not a refusal.
func accepted(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && fault.KindOf(err) != fault.Refused {
		t.Fatalf("%v is not a refusal", err)
	}
	return err == nil
}

// readsSoundly holds that any text, alone or merged, is refused or gives a snapshot that kbal can write and read again.
func readsSoundly(t *testing.T, content []byte) {
	for _, inputs := range [][]ingest.Input{files(string(content)), files(inSync, string(content), sizes)} {
		got, warnings, err := ingest.Snapshot(inputs, ingest.Hints{})
		if !accepted(t, err) {
			continue
		}
		if got.Partial && len(warnings) == 0 {
			t.Fatal("a partial snapshot comes with no warning")
		}
		var written bytes.Buffer
		if err := got.Write(&written); err != nil {
			t.Fatal(err)
		}
		again, err := cluster.Parse(written.Bytes())
		if err != nil {
			t.Fatalf("%v in:\n%s", err, &written)
		}
		same(t, "brokers and partitions", []int{len(again.Brokers), len(again.Partitions)},
			[]int{len(got.Brokers), len(got.Partitions)})
	}
}

func FuzzDescribe(f *testing.F) {
	seed(f, "*-topics*", moving, logLines+lagging)
	f.Fuzz(readsSoundly)
}

func FuzzKcatText(f *testing.F) {
	seed(f, "*-kcat.txt")
	f.Fuzz(readsSoundly)
}

func FuzzKcatJSON(f *testing.F) {
	seed(f, "*-kcat.json")
	f.Fuzz(readsSoundly)
}

func FuzzLogDirs(f *testing.F) {
	seed(f, "*-log-dirs.txt", sizes)
	f.Fuzz(readsSoundly)
}

func FuzzMoves(f *testing.F) {
	seed(f, "*-list.txt", "t-0: replicas: 1,2. adding: 2.\n")
	f.Fuzz(readsSoundly)
}

func FuzzAPIVersions(f *testing.F) {
	seed(f, "*-api-versions.txt", broker1+broker2)
	f.Fuzz(readsSoundly)
}

func FuzzEndpoints(f *testing.F) {
	seed(f, "*-endpoints.txt", endpoints)
	f.Fuzz(readsSoundly)
}

func FuzzAssignmentAndSnapshot(f *testing.F) {
	seed(f, "*-generate*", replicas, snapshot)
	f.Fuzz(readsSoundly)
}

func FuzzPlan(f *testing.F) {
	seed(f, "*-generate*", replicas)
	seed(f, "*-execute*")
	f.Fuzz(func(t *testing.T, content []byte) {
		plan, err := ingest.Plan(text(string(content)))
		if !accepted(t, err) {
			return
		}
		var written bytes.Buffer
		if err := plan.Write(&written); err != nil {
			t.Fatal(err)
		}
		again, err := reassignment.Parse(written.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		same(t, "fingerprint", again.Fingerprint(), plan.Fingerprint())
	})
}

func FuzzTopics(f *testing.F) {
	f.Add([]byte(`{"version":1,"topics":[{"topic":"a"},{"topic":"b"}]}`))
	f.Add([]byte("$ cat x\n{\"topics\":[{}]}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if topics, err := ingest.Topics(text(string(content))); accepted(t, err) && len(topics) == 0 {
			t.Fatal("an empty list would select every topic")
		}
	})
}
