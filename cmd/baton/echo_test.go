package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/emulator"
)

func TestNoArgumentIsEchoedWithItsSecret(t *testing.T) {
	t.Parallel()
	const key = "c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2U="
	w := newWorld(t, emulator.Options{Partitions: 1})
	// None of these names a host.
	for _, secret := range []string{"SharedAccessKey=" + key + ";EntityPath=e", "sig=" + key, key} {
		lines := [][]string{{"help", secret}, {"help", "checkpoints", secret}}
		var walk func(*cobra.Command)
		walk = func(cmd *cobra.Command) {
			path := strings.Fields(cmd.CommandPath())[1:]
			line := func(args ...string) { lines = append(lines, append(path[:len(path):len(path)], args...)) }
			line(secret)
			line("--" + secret)
			line("-" + secret)
			for _, flag := range regexp.MustCompile(`(?m)^ +(--[a-z-]+)`).FindAllStringSubmatch(cmd.Flags().FlagUsages(), -1) {
				if flag[1] != "--host" { // it would be looked up
					line(flag[1] + "=" + secret)
				}
			}
			for _, sub := range cmd.Commands() {
				walk(sub)
			}
		}
		walk(commandTree())
		for _, args := range lines {
			c := w.start(func(p *process) { p.stop = ended() }, args...)
			<-c.done
			if said := c.out.String() + c.log.String(); strings.Contains(strings.ToLower(said), strings.ToLower(key[:8])) {
				t.Errorf("baton %s says:\n%s", strings.Join(args, " "), said)
			}
		}
	}
	w.run("help", "consum").fails("unknown command")
	contains(t, w.run("help", "checkpoints", "import").succeeds().out.String(), "Import sets")
}
