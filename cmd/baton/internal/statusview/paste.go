package statusview

import (
	"regexp"
	"strings"

	"github.com/spf13/pflag"
)

// Paster writes commands that act on the group that this one was pointed at.
type Paster struct {
	flags string
	// secrets are the shell variables that stand in for flags that must not be shown.
	secrets []string
}

var (
	bareWord = regexp.MustCompile(`^[\w./:,-]+$`)
	// harmless has no room for a key, a signature or a password, wherever it was typed.
	harmless = regexp.MustCompile(`^[\w./:$ \[\]-]*$`)
)

// NewPaster repeats those of the flags that were given and name the group.
func NewPaster(flags *pflag.FlagSet) Paster {
	var p Paster
	flags.Visit(func(flag *pflag.Flag) {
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

func (p Paster) command(verb string, partitions []string, args ...string) string {
	return strings.Join(append([]string{"baton", verb, "--partition", shellWord(strings.Join(partitions, ","))}, args...), " ") + p.flags
}

func shellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
