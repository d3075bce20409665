package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// force is the --force flag. A command that would probably lose, repeat or steal
// events refuses, and this one flag overrides every such refusal.
type force bool

func addForce(cmd *cobra.Command, f *force) {
	cmd.Flags().BoolVar((*bool)(f), "force", false, "go on where events would probably be lost, repeated or taken from another reader")
}

// refuse is the refusal, or nil under --force. why says what would go wrong, and
// safer is a sentence, without its full stop, that names what to do instead.
func (f force) refuse(why error, safer string) error {
	if f {
		return nil
	}
	return fmt.Errorf("%w\n%s. To go on anyway, add --force", why, safer)
}
