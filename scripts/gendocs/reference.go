package main

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kbal/kbal/internal/lists"
)

// reference returns one Markdown page with every command's help.
func reference(root *cobra.Command) []byte {
	var page bytes.Buffer
	fmt.Fprint(&page, "# Commands\n\n"+
		"<!-- Generated from the commands' help by `make docs`. Edit internal/cli, not this page. -->\n\n")
	fmt.Fprint(&page, "| Command | Job |\n|---|---|\n")
	all := descendants(root)
	for _, cmd := range all {
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", cmd.CommandPath(), manName(cmd), cell(cmd.Short))
	}
	fmt.Fprint(&page, "\n## Flags of every command\n")
	writeFlags(&page, root.PersistentFlags())
	for _, cmd := range all {
		fmt.Fprintf(&page, "\n## %s\n\n```\n%s\n```\n\n%s\n", cmd.CommandPath(), synopsis(cmd), markdown(description(cmd)))
		writeFlags(&page, cmd.NonInheritedFlags())
		if cmd.Example != "" {
			fmt.Fprintf(&page, "\n```sh\n%s\n```\n", unindent(cmd.Example))
		}
	}
	return page.Bytes()
}

// descendants lists the commands under parent. It leaves out the subcommands of completion.
func descendants(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		if all = append(all, cmd); cmd.Name() != "completion" {
			all = append(all, descendants(cmd)...)
		}
	}
	return all
}

func synopsis(cmd *cobra.Command) string {
	if cmd.Runnable() && !cmd.HasAvailableSubCommands() {
		return cmd.UseLine()
	}
	return cmd.CommandPath() + " " + strings.Join(lists.Map(cmd.Commands(), (*cobra.Command).Name), "|")
}

func description(cmd *cobra.Command) string {
	return cmp.Or(strings.TrimSpace(cmd.Long), cmd.Short+".")
}

func writeFlags(page *bytes.Buffer, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	fmt.Fprint(page, "\n| Flag | Meaning | Default |\n|---|---|---|\n")
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			_, usage := pflag.UnquoteUsage(flag)
			fmt.Fprintf(page, "| `%s` | %s | %s |\n", spelling(flag), cell(usage), cell(defaultOf(flag)))
		}
	})
}

// spelling returns a flag as it is typed, such as "-o, --output FORMAT".
func spelling(flag *pflag.Flag) string {
	text := "--" + flag.Name
	if flag.Shorthand != "" {
		text = "-" + flag.Shorthand + ", " + text
	}
	switch value, _ := pflag.UnquoteUsage(flag); {
	case value == "":
		return text
	case flag.NoOptDefVal != "":
		return text + " [" + strings.ToUpper(value) + "]"
	default:
		return text + " " + strings.ToUpper(value)
	}
}

func defaultOf(flag *pflag.Flag) string {
	if slices.Contains([]string{"false", "0", "0s", "[]"}, flag.DefValue) {
		return ""
	}
	return flag.DefValue
}

var escape = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "[", `\[`).Replace

func cell(text string) string { return strings.NewReplacer("|", `\|`, "\n", " ").Replace(escape(text)) }

// markdown converts help text, whose indented lines are laid out by hand and must stay as they are.
func markdown(help string) string {
	var blocks []string
	lines := strings.Split(help, "\n")
	indented := func(line string) bool { return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") }
	for start, end := 0, 0; start < len(lines); start = end {
		for end < len(lines) && indented(lines[end]) == indented(lines[start]) {
			end++
		}
		block := strings.Join(lines[start:end], "\n")
		if indented(lines[start]) {
			blocks = append(blocks, "```\n"+unindent(block)+"\n```")
		} else if block = strings.TrimSpace(block); block != "" {
			blocks = append(blocks, escape(block))
		}
	}
	return strings.Join(blocks, "\n\n")
}

func unindent(text string) string {
	return strings.TrimPrefix(strings.ReplaceAll("\n"+text, "\n  ", "\n"), "\n")
}
