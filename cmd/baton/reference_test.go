package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dustin/go-humanize/english"
	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ehbaton/baton/cmd/baton/internal/poster"
	"github.com/ehbaton/baton/internal/settings"
)

var update = flag.Bool("update", false, "rewrite docs/command.md from the command")

const regenerate = "go test ./cmd/baton -run TestTheReferenceIsCurrent -update"

func TestTheReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	path, want := filepath.Join("..", "..", "docs", "command.md"), reference(commandTree())
	if *update {
		must(t, os.WriteFile(path, []byte(want), 0o644))
	}
	page, err := os.ReadFile(path)
	must(t, err)
	if diff := cmp.Diff(strings.ReplaceAll(string(page), "\r\n", "\n"), want); diff != "" {
		t.Errorf("docs/command.md is stale. To regenerate it, run\n\t%s\n(-page +command):\n%s", regenerate, diff)
	}
}

// reference returns docs/command.md.
func reference(root *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, "<!-- Generated. Do not edit, but run: %s -->\n\n# The `baton` command\n\n", regenerate)
	page.WriteString("This page lists each command's flags. `baton help COMMAND` has the rest: what the command does, when it refuses, and more examples.\n" +
		"`baton completion SHELL` prints a completion script.\n")
	var topics []string
	for _, topic := range helpTopics() {
		topics = append(topics, "`"+topic.Name()+"`")
	}
	fmt.Fprintf(&page, "\n`baton help TOPIC` covers %s.\n", english.WordSeries(topics, "and"))
	writeSettings(&page, root)
	fmt.Fprintf(&page, "\n## Places\n\n```text\n%s```\n", helpText("places"))
	for _, cmd := range ownPages(root) {
		if cmd.Runnable() && !cmd.HasSubCommands() {
			writeCommand(&page, cmd)
		}
	}
	return page.String()
}

// settingSet is variables whose flags a command has all of, or none.
type settingSet struct {
	name      string
	variables []settings.Variable
}

func settingSets() []settingSet {
	hub := new(settings.Hub).Variables()
	return []settingSet{
		{"the hub", hub},
		{"the group", new(settings.Group).Variables()[len(hub):]},
		{"reporting", new(settings.Reporting).Variables()},
	}
}

// commonFlags have no variable, and mean the same in every command that has them.
var commonFlags = []string{"group-path", "foreign-expiry", "force"}

// writeSettings describes the shared flags as consume has them, since it has them all.
func writeSettings(page *strings.Builder, root *cobra.Command) {
	consume, _, _ := root.Find([]string{"consume"})
	page.WriteString("\n## Settings\n\nCommands share these flags. A flag overrides its environment variable. Prefer variables for secrets.\n")
	for _, set := range settingSets() {
		fmt.Fprintf(page, "\n| Flags for %s | Variable | Meaning |\n|---|---|---|\n", set.name)
		for _, v := range set.variables {
			name, usage := describeFlag(consume.Flag(v.Flag))
			fmt.Fprintf(page, "| %s | `%s` | %s |\n", name, v.Name, strings.TrimSuffix(usage, " ($"+v.Name+")"))
		}
	}
	page.WriteString("\nThese have no variable:\n\n")
	for _, name := range commonFlags {
		writeFlag(page, consume.Flag(name))
	}
	fmt.Fprintf(page, "\n`%s` has no flag. It is the `Authorization` header of `consume --post`.\n", poster.AuthorizationVariable)
}

func writeCommand(page *strings.Builder, cmd *cobra.Command) {
	fmt.Fprintf(page, "\n## %s\n\n%s.\n\n```text\n%s\n```\n", cmd.CommandPath(), cmd.Short, cmd.UseLine())
	if first, _, _ := strings.Cut(cmd.Example, "\n"); first != "" {
		fmt.Fprintf(page, "\nExample: `%s`\n", strings.TrimSpace(first))
	}

	var shared []string
	covered := slices.Clone(commonFlags)
	for _, set := range settingSets() {
		// By the first flag, since emulator has a --hub and a --container of its own.
		if cmd.Flag(set.variables[0].Flag) == nil {
			continue
		}
		shared = append(shared, set.name)
		for _, v := range set.variables {
			covered = append(covered, v.Flag)
		}
	}
	for _, name := range commonFlags {
		if cmd.Flag(name) != nil {
			shared = append(shared, "`--"+name+"`")
		}
	}

	var own strings.Builder
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !slices.Contains(covered, f.Name) {
			writeFlag(&own, f)
		}
	})
	if own.Len() > 0 {
		page.WriteString("\n" + own.String())
	}
	if len(shared) > 0 {
		fmt.Fprintf(page, "\n[Settings](#settings): %s.\n", strings.Join(shared, ", "))
	}
}

func writeFlag(page *strings.Builder, f *pflag.Flag) {
	name, usage := describeFlag(f)
	fmt.Fprintf(page, "- %s: %s\n", name, usage)
}

// describeFlag adds the default, unless that is a zero value. The usage then says what zero stands for.
func describeFlag(f *pflag.Flag) (name, usage string) {
	value, usage := pflag.UnquoteUsage(f)
	if !slices.Contains([]string{"", "0", "false"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return "`" + strings.TrimSpace("--"+f.Name+" "+value) + "`", usage
}
