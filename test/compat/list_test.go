package compat_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "add new entries to the lists in testdata/surface; it never removes one")

// optional ends an entry for something that may be absent or null. Making it always present keeps the promise.
const optional = " (optional)"

// checkList fails if the list in testdata/surface has an entry that the product lacks, or the other way round.
func checkList(t *testing.T, name string, product []string) {
	t.Helper()
	path := filepath.Join("testdata", "surface", name+".txt")
	listed := readLines(t, path)
	slices.Sort(product)
	product = slices.Compact(product)

	gone := slices.DeleteFunc(slices.Clone(listed), func(entry string) bool {
		return slices.Contains(product, entry) || slices.Contains(product, strings.TrimSuffix(entry, optional))
	})
	if len(gone) > 0 {
		t.Errorf("kbal no longer has these entries of test/compat/%s:\n\t%s\n"+
			"Users' scripts or stored state depend on them. Restore each one, beside its new form if it has one. "+
			"Do not edit the list.",
			path, strings.Join(gone, "\n\t"))
	}

	added := slices.DeleteFunc(product, func(entry string) bool { return slices.Contains(listed, entry) })
	switch {
	case len(added) == 0:
	case *update && !t.Failed():
		all := slices.Concat(listed, added)
		slices.Sort(all)
		must(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	default:
		t.Errorf("test/compat/%s lacks these entries:\n\t%s\n"+
			"If every later release is to keep them, add them with: go test ./test/compat -update",
			path, strings.Join(added, "\n\t"))
	}
}
