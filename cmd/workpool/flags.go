package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// takes says what a flag wants, by the name that its help gives its value.
var takes = map[string]string{
	"":         "no value, or true or false",
	"int":      "a whole number",
	"float":    "a number",
	"duration": "a time with its unit, as in 500ms or 10s",
	"sizes":    "whole numbers with commas between, as in 8,24,64",
}

// explainFlagError says what a flag takes, where the parser would name the Go
// function that failed.
func explainFlagError(_ *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if value, _ := pflag.UnquoteUsage(invalid.GetFlag()); takes[value] != "" {
			return fmt.Errorf("--%s takes %s, not %q", invalid.GetFlag().Name, takes[value], invalid.GetValue())
		}
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		_, usage := pflag.UnquoteUsage(missing.GetFlag())
		return fmt.Errorf("--%s needs a value: %s", missing.GetFlag().Name, usage)
	}
	return err
}

// refuseEmptyFlags keeps a script's unset variable from selecting a default, such as
// the servers of $NATS_URL in place of --dir.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.Name)
		}
	})
	return err
}
