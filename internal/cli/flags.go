package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
)

// settingValue is a flag that only keeps its text. Package config reads it, as it reads the key's other sources.
type settingValue struct {
	key, kind, text string
	given           bool
}

func (v *settingValue) String() string { return v.text }

func (v *settingValue) Type() string { return v.kind }

func (v *settingValue) Set(text string) error {
	if v.kind == "list" && v.given {
		text = v.text + "," + text
	}
	v.text, v.given = text, true
	return nil
}

// setting adds the flag for a config key, named after the key's last part. Its value arrives in Session.Settings.
func setting(flags *pflag.FlagSet, key, usage string) *pflag.Flag {
	return settingAs(flags, key[strings.LastIndex(key, ".")+1:], key, usage)
}

// settingAs is setting for a flag with a name of its own.
func settingAs(flags *pflag.FlagSet, name, key, usage string) *pflag.Flag {
	kind, fallback := config.Describe(key)
	flag := flags.VarPF(&settingValue{key: key, kind: kind, text: fallback}, name, "", usage)
	if kind == "bool" {
		flag.NoOptDefVal = "true"
	}
	return flag
}

// configuredRate is the value of a --throttle that names no rate.
const configuredRate = "configured"

// throttleFlag adds --throttle, which may be given without a rate: see rewrite.
func throttleFlag(flags *pflag.FlagSet, usage string) {
	setting(flags, "throttle", usage).NoOptDefVal = configuredRate
}

// overrides returns the settings that the command line gives.
func overrides(flags *pflag.FlagSet) []config.Override {
	var given []config.Override
	flags.Visit(func(flag *pflag.Flag) {
		if v, ok := flag.Value.(*settingValue); ok && (v.key != "throttle" || v.text != configuredRate) {
			given = append(given, config.Override{Key: v.key, Text: v.text, Origin: "--" + flag.Name})
		}
	})
	return given
}

// brokerList is a flag that takes broker ids between commas, and may be repeated.
type brokerList []int32

func brokersFlag(flags *pflag.FlagSet, into *[]int32, name, usage string) {
	flags.Var((*brokerList)(into), name, usage)
}

func (l *brokerList) String() string { return words.IDs(*l) }

func (l *brokerList) Type() string { return "ids" }

func (l *brokerList) Set(text string) error {
	ids, err := words.ParseIDs(text)
	*l = append(*l, ids...)
	return err
}

// patternList is a flag that takes topic patterns between commas, and may be repeated.
type patternList []string

func patternsFlag(flags *pflag.FlagSet, into *[]string, name, usage string) {
	flags.Var((*patternList)(into), name, usage)
}

func (l *patternList) String() string { return strings.Join(*l, ",") }

func (l *patternList) Type() string { return "patterns" }

func (l *patternList) Set(text string) error {
	patterns, err := words.ParseList(text)
	*l = append(*l, patterns...)
	return err
}

// outputFormat is the value of -o.
type outputFormat string

const (
	outputTable outputFormat = "table"
	outputJSON  outputFormat = "json"
)

// outputFlag adds -o to a command that prints through show.
func (a *app) outputFlag(cmd *cobra.Command) {
	a.output = outputTable
	cmd.Flags().VarP(&a.output, "output", "o", "table or json")
	complete(cmd, "output", string(outputTable), string(outputJSON))
}

func (f *outputFormat) String() string { return string(*f) }

func (f *outputFormat) Type() string { return "format" }

func (f *outputFormat) Set(text string) error {
	if *f = outputFormat(text); *f != outputTable && *f != outputJSON {
		return errors.New("choose table or json")
	}
	return nil
}

// complete offers a flag's values to the shell.
func complete(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// suggestFlag words pflag's errors as kbal's, with the nearest flag for an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, invalid.Unwrap())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		if nearest := words.Nearest(unknown.GetSpecifiedName(), names); nearest != "" {
			return fault.Refuse("%w", err).WithHint("did you mean --%s? See %s --help", nearest, cmd.CommandPath())
		}
	}
	return err
}
