package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var exitStatuses = []string{
	0: "Done, or nothing to do.",
	1: "Failed.",
	2: "Refused, with nothing changed.",
	3: "Unfinished; running the command again carries on.",
	4: "The output is valid, and a person is needed.",
}

func writeCompletions(root *cobra.Command, folder string) error {
	for name, generate := range map[string]func(io.Writer) error{
		"kbal.bash": func(w io.Writer) error { return root.GenBashCompletionV2(w, true) },
		"kbal.fish": func(w io.Writer) error { return root.GenFishCompletion(w, true) },
		"kbal.ps1":  root.GenPowerShellCompletionWithDesc,
		"_kbal":     root.GenZshCompletion,
	} {
		var script bytes.Buffer
		if err := generate(&script); err != nil {
			return err
		}
		if err := writeFile(filepath.Join(folder, "completions", name), script.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func writeManPages(root *cobra.Command, folder string) error {
	// The page of a command that is gone must not be shipped.
	if err := os.RemoveAll(filepath.Join(folder, "man")); err != nil {
		return err
	}
	for _, cmd := range append(descendants(root), root) {
		var packed bytes.Buffer
		zip := gzip.NewWriter(&packed)
		_, err := zip.Write(md2man.Render(manPage(cmd)))
		if err := errors.Join(err, zip.Close()); err != nil {
			return err
		}
		if err := writeFile(filepath.Join(folder, "man", manName(cmd)+".1.gz"), packed.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func manName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// manPage returns a command's page as the Markdown that md2man takes.
func manPage(cmd *cobra.Command) []byte {
	var page bytes.Buffer
	usage := synopsis(cmd)
	if !cmd.HasParent() {
		usage = "kbal COMMAND [flags]"
	}
	fmt.Fprintf(&page, "%% %s 1 \"\" kbal \"kbal manual\"\n\n# NAME\n%s - %s\n",
		strings.ToUpper(manName(cmd)), manName(cmd), escape(cmd.Short))
	fmt.Fprintf(&page, "\n# SYNOPSIS\n%s\n\n# DESCRIPTION\n%s\n", escape(usage), markdown(description(cmd)))
	if !cmd.HasParent() {
		fmt.Fprint(&page, "\n# COMMANDS\n")
		for _, sub := range descendants(cmd) {
			fmt.Fprintf(&page, "**%s**(1)\n: %s\n\n", manName(sub), escape(sub.Short))
		}
	}
	writeOptions(&page, cmd.NonInheritedFlags())
	if cmd.Example != "" {
		fmt.Fprintf(&page, "\n# EXAMPLES\n```\n%s\n```\n", unindent(cmd.Example))
	}
	if cmd.HasParent() {
		fmt.Fprint(&page, "\n# SEE ALSO\n**kbal**(1), for the options of every command and the exit status.\n")
	} else {
		fmt.Fprint(&page, "\n# EXIT STATUS\n")
		for code, meaning := range exitStatuses {
			fmt.Fprintf(&page, "**%d**\n: %s\n\n", code, meaning)
		}
	}
	return page.Bytes()
}

func writeOptions(page *bytes.Buffer, flags *pflag.FlagSet) {
	if flags.HasAvailableFlags() {
		fmt.Fprint(page, "\n# OPTIONS\n")
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		_, usage := pflag.UnquoteUsage(flag)
		if value := defaultOf(flag); value != "" {
			usage += " (default " + value + ")"
		}
		fmt.Fprintf(page, "**%s**\n: %s\n\n", escape(spelling(flag)), escape(usage))
	})
}

//nolint:gosec // Manuals and completions are for everyone to read.
func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
