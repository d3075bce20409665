package main

import (
	"context"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ehbaton/baton/emulator"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so go test's default of one a core is too few. A -parallel flag still wins.
	testing.Init()
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	testscript.Main(m, map[string]func(){
		"baton": func() { os.Exit(thisProcess(neverSignIn).run(os.Args[1:])) },
	})
}

// quickExit keeps the race detector from sleeping for a second as a child ends.
const quickExit = "GORACE=atexit_sleep_ms=0"

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			e, err := emulator.Start(&emulator.Options{Partitions: 2, ConsumerGroups: []string{"audit"}})
			if err != nil {
				return err
			}
			env.Defer(func() { _ = e.Close() })
			env.Vars = append(append(env.Vars, e.Environment()...), quickExit)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"await": awaitFile, "call": callBaton},
	})
}

// callBaton is "call baton ARGS": exec without a new process, whose start takes the race detector a
// third of a second. It has no pipes and no signals, and a file needs its whole path.
func callBaton(ts *testscript.TestScript, mustFail bool, args []string) {
	p := &process{
		stdin: strings.NewReader(""), stdout: ts.Stdout(), stderr: ts.Stderr(),
		getenv: ts.Getenv, stop: context.Background(), hurry: context.Background(), signIn: neverSignIn,
	}
	if status := p.run(args[1:]); (status != 0) != mustFail {
		ts.Fatalf("exit status %d", status)
	}
}

// awaitFile is "await PATTERN FILE": it waits until a background command has written a match.
func awaitFile(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if content, _ := os.ReadFile(ts.MkAbs(args[1])); pattern.Match(content) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("%s never matched %s", args[1], pattern)
		}
	}
}
