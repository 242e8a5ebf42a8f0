// Gendocs writes what is derived from kbal's commands. Run it from the root of the repository.
//
//	go run ./scripts/gendocs               rewrite docs/commands.md
//	go run ./scripts/gendocs -check        fail if that page is stale
//	go run ./scripts/gendocs -assets DIR   write man pages and shell completions for a release
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli"
)

const referencePage = "docs/commands.md"

func main() {
	check := flag.Bool("check", false, "change nothing, and fail if "+referencePage+" is stale")
	assets := flag.String("assets", "", "write man pages and completions under this `folder`")
	flag.Parse()

	root := commands()
	var err error
	switch {
	case *assets != "":
		err = errors.Join(writeCompletions(root, *assets), writeManPages(root, *assets))
	case *check:
		err = checkPage(referencePage, reference(root))
	default:
		err = writeFile(referencePage, reference(root))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gendocs:", err)
		os.Exit(1)
	}
}

// commands returns the tree with the completion command, which cobra otherwise adds only when it runs.
func commands() *cobra.Command {
	root := cli.Commands()
	root.InitDefaultCompletionCmd()
	return root
}

func checkPage(path string, want []byte) error {
	have, err := os.ReadFile(path) //nolint:gosec // The path is the repository's own page.
	if err != nil {
		return err
	}
	if !bytes.Equal(have, want) {
		return fmt.Errorf("%s is stale; run make docs and commit the result", path)
	}
	return nil
}
