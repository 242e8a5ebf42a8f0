package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestANewFlagMakesTheReferenceStale(t *testing.T) {
	path := filepath.Join(t.TempDir(), "commands.md")
	if err := writeFile(path, reference(commands())); err != nil {
		t.Fatal(err)
	}
	if err := checkPage(path, reference(commands())); err != nil {
		t.Fatalf("a fresh page: %v", err)
	}
	changed := commands()
	changed.Commands()[0].Flags().Bool("new", false, "do more")
	if err := checkPage(path, reference(changed)); err == nil || !strings.Contains(err.Error(), "stale") {
		t.Fatalf("after a new flag: %v", err)
	}
}

func TestIndentedHelpKeepsItsLayout(t *testing.T) {
	got := markdown("Match a*b:\n\n  one  first\n  two  second\n\nThat is all.")
	if want := "Match a\\*b:\n\n```\none  first\ntwo  second\n```\n\nThat is all."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
