//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if encoded, ok := os.LookupEnv(specVariable); ok {
		err = consume(ctx, encoded)
	} else {
		err = run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	}
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "benchmark:", err)
		os.Exit(1)
	}
}

// bench is what the sections of one run share.
type bench struct {
	config
	progress *log.Logger
	failures failures // of the section that is running
	// The built command, and the official loop that prints its lines. They are empty
	// if no chosen section needs the command.
	baton, yardstick string
}

// section measures one part of the report. What it returns with an error is still printed.
type section struct {
	name         string
	measure      func(*bench, context.Context) ([]table, error)
	needsCommand bool
}

var sections = []section{
	{name: "throughput", measure: (*bench).throughput},
	{name: "checkpoints", measure: (*bench).checkpoints},
	{name: "concurrency", measure: (*bench).concurrency},
	{name: "finishing", measure: (*bench).finishing},
	{name: "latency", measure: (*bench).latency},
	{name: "memory", measure: (*bench).memory},
	{name: "postgres", measure: (*bench).transactions},
	{name: "postgres-network", measure: (*bench).databaseNetwork, needsCommand: true},
	{name: "budget", measure: (*bench).budget, needsCommand: true},
	{name: "consume", measure: (*bench).printing, needsCommand: true},
	{name: "post", measure: (*bench).posting, needsCommand: true},
	{name: "scale", measure: (*bench).scale, needsCommand: true},
	{name: "distance", measure: (*bench).distance, needsCommand: true},
	{name: "fleet", measure: (*bench).fleets, needsCommand: true},
}

// run measures all that it can, and then fails if anything could not be measured. A missed target is a result.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	c, err := parseFlags(args, stderr)
	if err != nil {
		return err
	}
	b := &bench{config: c, progress: log.New(stderr, "", log.Ltime)}
	if slices.ContainsFunc(sections, func(s section) bool { return s.needsCommand && c.chosen[s.name] }) {
		dir, err := os.MkdirTemp("", "baton-benchmark")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		if b.baton, b.yardstick, err = buildCommands(ctx, dir); err != nil {
			return err
		}
	}
	if _, err := io.WriteString(stdout, c.preamble()); err != nil {
		return err
	}

	var errs []error
	for _, s := range sections {
		if !c.chosen[s.name] || ctx.Err() != nil {
			continue
		}
		began := time.Now()
		tables, err := s.measure(b, ctx)
		if err != nil {
			b.fail("the section", err)
		}
		failed := b.failures.take()
		for _, err := range failed {
			errs = append(errs, fmt.Errorf("%s: %w", s.name, err))
		}
		for _, t := range append(tables, failureTable(s.name, failed)) {
			if _, err := io.WriteString(stdout, t.markdown()); err != nil {
				return err
			}
		}
		b.progress.Printf("%s took %s", s.name, time.Since(began).Round(time.Second))
	}
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return errors.Join(errs...)
}
