package main

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/console"
	"github.com/ehbaton/baton/cmd/baton/internal/poster"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/settings"
)

// commandTree returns the root command of a process that has no environment.
func commandTree() *cobra.Command {
	return (&process{Console: &console.Console{}, getenv: func(string) string { return "" }}).rootCommand()
}

// ownPages returns cmd and the commands and topics below it, without those that cobra adds.
func ownPages(cmd *cobra.Command) []*cobra.Command {
	if cmd.Name() == "help" || cmd.Name() == "completion" {
		return nil
	}
	pages := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		pages = append(pages, ownPages(sub)...)
	}
	return pages
}

func TestEveryPageOfHelpIsShownAndFitsEightyColumns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	for _, page := range ownPages(commandTree()) {
		shown := w.run(append([]string{"help"}, strings.Fields(page.CommandPath())[1:]...)...).succeeds().out.String()
		contains(t, shown, page.Long, page.Example)
		for line := range strings.SplitSeq(shown, "\n") {
			// A flag's line is as long as its usage.
			if len(line) > 80 && !strings.HasPrefix(line, "      --") {
				t.Errorf("%s has a line of %d columns: %s", page.CommandPath(), len(line), line)
			}
		}
	}
}

func TestHelpNamesOnlyPagesAndFlagsThatExist(t *testing.T) {
	t.Parallel()
	pages := ownPages(commandTree())
	var names, usages string
	for _, page := range pages {
		names, usages = names+" "+page.Name()+" ", usages+page.Flags().FlagUsages()
	}
	pointer, flag := regexp.MustCompile(`baton\s+help\s+([a-z-]+)`), regexp.MustCompile(`--[a-z][a-z-]*`)
	for _, page := range pages {
		for _, name := range pointer.FindAllStringSubmatch(page.Long, -1) {
			if !strings.Contains(names, " "+name[1]+" ") {
				t.Errorf("%s points to %q, which does not exist", page.CommandPath(), name[0])
			}
		}
		for _, name := range flag.FindAllString(page.Long+page.Short, -1) {
			if !strings.Contains(usages, "  "+name+" ") {
				t.Errorf("%s names %s, which no command has", page.CommandPath(), name)
			}
		}
	}
}

func TestTheExamplesInHelpHaveValidFlags(t *testing.T) {
	t.Parallel()
	call, word := regexp.MustCompile(`(?m)\bbaton ([^|>&\n]+)`), regexp.MustCompile(`"[^"]*"|\S+`)
	for _, page := range ownPages(commandTree()) {
		for _, example := range call.FindAllStringSubmatch(page.Example, -1) {
			cmd, args, err := commandTree().Find(word.FindAllString(example[1], -1))
			if err == nil {
				err = cmd.ParseFlags(args)
			}
			if err != nil {
				t.Errorf("%s: %v", example[0], err)
			}
		}
	}
}

func TestTheSettingsTopicNamesEveryVariable(t *testing.T) {
	t.Parallel()
	for _, v := range append(new(settings.Group).Variables(), new(settings.Reporting).Variables()...) {
		contains(t, helpText("settings"), v.Name+", --"+v.Flag)
	}
	contains(t, helpText("settings"), poster.AuthorizationVariable)
}

func TestTheStatusJSONTopicNamesEveryField(t *testing.T) {
	t.Parallel()
	for _, object := range []reflect.Type{
		reflect.TypeFor[admin.Status](), reflect.TypeFor[admin.Member](), reflect.TypeFor[admin.Partition](),
		reflect.TypeFor[admin.Checkpoint](), reflect.TypeFor[admin.End](),
	} {
		for field := range object.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if strings.Contains(options, "omit") {
				name += " *"
			}
			if field.IsExported() {
				contains(t, helpText("status-json"), " "+name)
			}
		}
	}
}
