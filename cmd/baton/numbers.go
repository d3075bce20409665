package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ehbaton/baton/cmd/baton/internal/settings"
	"github.com/ehbaton/baton/internal/clean"
)

// readNumbersPlainly changes how every flag for an integer or a duration is read, in cmd
// and below it. Left alone, pflag takes 0100 for octal and answers 1,000 in Go's words.
func readNumbersPlainly(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		switch kind := flag.Value.Type(); {
		case kind == "duration":
			flag.Value = duration{flag.Value}
			if flag.DefValue == "0s" {
				flag.DefValue = "" // or the help would show it
			}
		case strings.TrimRight(strings.TrimPrefix(kind, "u"), "123468") == "int":
			flag.Value = decimal{flag.Value}
		}
	})
	for _, sub := range cmd.Commands() {
		readNumbersPlainly(sub)
	}
}

type decimal struct{ pflag.Value }

func (d decimal) Set(text string) error {
	n, err := strconv.ParseInt(clean.Value(text), 10, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return errors.New("use a whole number in digits alone, such as 1000")
	}
	if err != nil || d.Value.Set(strconv.FormatInt(n, 10)) != nil {
		return errors.New("the number is out of range")
	}
	return nil
}

type duration struct{ pflag.Value }

func (d duration) Set(text string) error {
	parsed, err := settings.ParseDuration(text)
	if err != nil {
		return err
	}
	return d.Value.Set(parsed.String())
}
