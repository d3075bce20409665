package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/cmd/baton/internal/console"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/sender"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/settings"
)

func (p *process) sendCommand() *cobra.Command {
	var hub settings.Hub
	var key, partition, format string
	var forced flags.Force
	cmd := &cobra.Command{
		Use:   "send [FILE]",
		Short: "Send lines of text or JSON as events",
		Long:  helpText("send"),
		Example: examples(
			"seq 100 | baton send --partition 0",
			"baton send --key customer-7 orders.jsonl",
			"baton send --format json saved-events.jsonl",
		),
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o := sender.Options{Force: bool(forced), Notify: p.Note}
			switch strings.ToLower(format) {
			case "text":
				if cmd.Flags().Changed("format") {
					o.Format = sender.Text
				}
			case "json":
				o.Format = sender.JSON
			default:
				return fmt.Errorf("--format must be text or json, but is %.40q", format)
			}
			if cmd.Flags().Changed("key") {
				o.Key = &key
			}
			if cmd.Flags().Changed("partition") {
				o.Partition = &partition
			}
			switch {
			case o.Key != nil && o.Partition != nil:
				return errors.New("give --key or --partition, not both: a key chooses the partition")
			case o.Key != nil && key == "":
				return errors.New("--key is empty")
			}
			switch err := p.send(hub, o, append(args, console.StandardInput)[0]); {
			case errors.Is(err, sender.ErrWholeEvent):
				return forced.Refuse(err, "Use --format json to send the events themselves, or --format text to send the lines as bodies")
			case errors.Is(err, sender.ErrDeadLetter):
				return forced.Refuse(err, "To replay dead letters, run the worker that gave them up on the dead-letter hub")
			case errors.Is(err, sender.ErrZeroByte):
				return forced.Refuse(err, "Save the file as UTF-8")
			default:
				return err
			}
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "`form` of a line: text for a body, or json for a whole event")
	flags.Suggest(cmd, "format", "text", "json")
	cmd.Flags().StringVar(&key, "key", "", "partition `key` of every event")
	cmd.Flags().StringVar(&partition, "partition", "", "`id` of the partition to send to")
	flags.AddForce(cmd, &forced)
	p.getenv.AddVariables(cmd, hub.Variables())
	return cmd
}

func (p *process) send(hub settings.Hub, o sender.Options, name string) error {
	e, err := p.endpoints().WithHub(hub)
	if err != nil {
		return err
	}
	input, closeInput, err := p.Open(name)
	if err != nil {
		return err
	}
	defer closeInput()
	b := broker.New(e.Target)
	info, err := e.ReachHub(p.stop, b)
	preflight.HangUp(b)
	if err == nil && o.Partition != nil {
		err = info.CheckPartition(*o.Partition)
	}
	if err != nil {
		return err
	}
	o.Partitions = info.Partitions
	s := sender.New(e.Target, p.stop.Done(), o)
	defer s.Close()

	if file, start, ok := rereadable(input); ok {
		if err = s.Check(p.stop, file); err == nil {
			_, err = file.Seek(start, io.SeekStart)
		}
		if err != nil {
			return fmt.Errorf("%w; nothing was sent", err)
		}
	}
	progress, err := s.Send(p.hurry, input)
	if err != nil {
		return fmt.Errorf("%w; %s%s", err, describeUnfinished(progress), describeTwice(progress.Twice))
	}
	summary := "sent " + terminal.Count(progress.Events, "event")
	if progress.Empty > 0 {
		summary += "; skipped " + terminal.Count(progress.Empty, "empty line")
	}
	p.Notef("%s%s", summary, describeTwice(progress.Twice))
	return nil
}

// rereadable reports whether r is a regular file, and where it stands.
func rereadable(r io.Reader) (file *os.File, position int64, ok bool) {
	if file, ok = r.(*os.File); !ok {
		return nil, 0, false
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0, false
	}
	position, err = file.Seek(0, io.SeekCurrent)
	return file, position, err == nil
}

func describeUnfinished(progress sender.Progress) string {
	sent := fmt.Sprintf("sent %s, through line %d", terminal.Count(progress.Events, "event"), progress.Through)
	unsure := fmt.Sprintf("%s may or may not have arrived, and nothing later was sent", sender.Span{First: progress.Through + 1, Last: progress.Unsure})
	switch {
	case progress.Unsure > 0 && progress.Events == 0:
		return unsure
	case progress.Unsure > 0:
		return sent + "; " + unsure
	case progress.Events == 0:
		return "nothing was sent"
	}
	return sent + ", and nothing after it"
}

// describeTwice names the first few runs of lines. Each has had a warning of its own.
func describeTwice(spans []sender.Span) string {
	const named = 10
	if len(spans) == 0 {
		return ""
	}
	var names []string
	for _, span := range spans[:min(named, len(spans))] {
		names = append(names, span.String())
	}
	if len(spans) > named {
		names = append(names, "and the others named above")
	}
	return "; " + strings.Join(names, ", ") + " may be there twice"
}
