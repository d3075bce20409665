package main

import (
	"embed"
	"strings"

	"github.com/spf13/cobra"
)

// helpFiles has the long help of each command and topic, in lines of at most 80 columns.
//
//go:embed help/*.txt
var helpFiles embed.FS

func helpText(name string) string {
	text, err := helpFiles.ReadFile("help/" + name + ".txt")
	cobra.CheckErr(err)
	return string(text)
}

// examples indents command lines as help shows them. The first is also in docs/command.md.
func examples(lines ...string) string {
	return strings.ReplaceAll("  "+strings.Join(lines, "\n  "), "  \n", "\n")
}

// helpTopics are the pages of "baton help" that several commands share, or that are too long for one.
func helpTopics() []*cobra.Command {
	topics := []*cobra.Command{
		{Use: "settings", Short: "The variables and flags that name the hub and the store"},
		{Use: "places", Short: "The values of --start, --until, --from and --to"},
		{Use: "rights", Short: "The access that each command needs"},
		{Use: "proxies", Short: "Reaching the hub through a firewall or a proxy"},
		{Use: "postgres", Short: "Keeping checkpoints in PostgreSQL, and moving them there"},
		{Use: "events", Short: "The complete JSON format of an event"},
		{Use: "output", Short: "When a written line counts as processed, and the log"},
		{Use: "posting", Short: "Sending events to an HTTP service with consume --post"},
		{Use: "until", Short: "Running consume as a job that ends"},
		{Use: "tuning", Short: "The memory, balance and timings of consume"},
		{Use: "live", Short: "Suspending, skipping and resetting while a group runs"},
		{Use: "status-json", Short: "The fields of status --json"},
	}
	for _, topic := range topics {
		topic.Long = helpText(topic.Use)
	}
	return topics
}

// showHelp fails on an unknown topic, where cobra would write it to standard output,
// secrets and all, and exit 0.
func showHelp(help *cobra.Command, topic []string) error {
	cmd, _, err := help.Root().Find(topic)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	return cmd.Help()
}
