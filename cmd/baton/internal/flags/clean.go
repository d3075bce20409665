package flags

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ehbaton/baton/internal/settings"
)

var (
	// freeText are the flags in which quotes and spaces may be meant.
	freeText = []string{"key", "reason"}
	// onlyOnce are the flags whose second value must not quietly replace the first.
	onlyOnce = []string{"sequence"}
)

// CleanAll makes the flags of cmd, and of the commands below it, clean their text before they read it.
func CleanAll(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(freeText, flag.Name) {
			flag.Value = cleaned{flag.Value, flag}
			flag.DefValue = strings.TrimPrefix(flag.DefValue, "[]") // or help would show an empty list
		}
	})
	for _, sub := range cmd.Commands() {
		CleanAll(sub)
	}
}

type cleaned struct {
	pflag.Value
	flag *pflag.Flag
}

func (c cleaned) Set(text string) error {
	if c.flag.Changed && slices.Contains(onlyOnce, c.flag.Name) {
		return errors.New("give it only once")
	}
	if list, ok := c.Value.(pflag.SliceValue); ok {
		// The list is split first: in "0","1" the outer quotes are no pair.
		err := c.Value.Set(text)
		items := list.GetSlice()
		for i, item := range items {
			items[i] = settings.Unpaste(item)
		}
		return errors.Join(err, list.Replace(items))
	}
	text = settings.Clean(c.flag.Name, text)
	if c.Type() != "int" && c.Type() != "int64" {
		return c.Value.Set(text)
	}
	// Left alone, pflag takes 0100 for octal and answers 1,000 in Go's words.
	n, err := strconv.ParseInt(text, 10, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return errors.New("use a whole number in digits alone, such as 1000")
	}
	if err != nil || c.Value.Set(strconv.FormatInt(n, 10)) != nil {
		return errors.New("the number is out of range")
	}
	return nil
}
