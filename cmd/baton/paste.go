package main

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// paster writes commands that act on the group that this one was pointed at.
type paster struct {
	flags string
	// secrets are the shell variables that stand in for flags that must not be shown.
	secrets []string
}

var (
	bareWord = regexp.MustCompile(`^[\w./:,-]+$`)
	// harmless has no room for a key, a signature or a password, wherever it was typed.
	harmless = regexp.MustCompile(`^[\w./:$ \[\]-]*$`)
)

func newPaster(cmd *cobra.Command) paster {
	var p paster
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "json", "watch", "interval", "foreign-expiry":
			return
		case "namespace", "hub", "transport", "consumer-group", "storage-endpoint", "container", "group-path":
			if value := flag.Value.String(); harmless.MatchString(value) {
				p.flags += " --" + flag.Name + " " + shellWord(value)
				return
			}
		}
		// Left out, the flag would fall back to the environment, which may name another group.
		name := strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		p.flags += " --" + flag.Name + ` "${` + name + `:?}"`
		p.secrets = append(p.secrets, name)
	})
	return p
}

func (p paster) command(verb string, partitions []string, args ...string) string {
	return strings.Join(append([]string{"baton", verb, "--partition", shellWord(strings.Join(partitions, ","))}, args...), " ") + p.flags
}

func shellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
