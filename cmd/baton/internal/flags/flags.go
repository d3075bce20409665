// Package flags has the flags that commands share, and reads settings as people type
// and paste them. Every flag is cleaned here, as package settings cleans variables.
package flags

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/settings"
	"github.com/ehbaton/baton/processor"
)

// Suggest completes a flag's value from a fixed list, and never with file names.
func Suggest(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// Environment adds the flags that fall back to its variables.
type Environment settings.Environment

// AddVariables gives each flag no default, since help would print the variable's value, which may be a secret.
func (env Environment) AddVariables(cmd *cobra.Command, variables []settings.Variable) {
	cmd.Flags().SortFlags = false
	for _, v := range variables {
		cmd.Flags().StringVar(v.Value, v.Flag, "", v.Usage+" ($"+v.Name+")")
		Suggest(cmd, v.Flag, v.Choices...)
	}
	settings.Environment(env).Read(variables...)
}

// variableName takes a following = too, so that an assignment matches no variable and is left as it was typed.
var variableName = regexp.MustCompile(`\b[A-Z]+_[A-Z_]+=?`)

// NameBesideVariables adds its flag to each variable that a message names. Errors about
// settings name only variables, because a Go worker gets them too and has no flags.
func NameBesideVariables(message string) string {
	variables := append(new(settings.Group).Variables(), new(settings.Reporting).Variables()...)
	return variableName.ReplaceAllStringFunc(message, func(name string) string {
		for _, v := range variables {
			if v.Name == name {
				return name + " (--" + v.Flag + ")"
			}
		}
		return name
	})
}

// Group names a consumer group and its checkpoint store.
type Group struct {
	settings.Group
	Path string
	// These are zero unless the command adds their flags and they are set.
	Timings processor.Timings
	Force   Force
}

// AddGroup adds the flags that name a group.
func (env Environment) AddGroup(cmd *cobra.Command, g *Group) {
	env.AddVariables(cmd, g.Variables())
	cmd.Flags().StringVar(&g.Path, "group-path", "", "`path` of the group in the store, as namespace/hub/group in the exact letter case")
}

// AddRunningGroup is AddGroup for a command that may have to wait for partitions' owners to stop.
func (env Environment) AddRunningGroup(cmd *cobra.Command, g *Group) {
	AddForce(cmd, &g.Force)
	env.AddGroup(cmd, g)
	AddForeignExpiry(cmd, &g.Timings.ForeignExpiry)
	AddDuration(cmd, &g.Timings.DrainTimeout, "drain-timeout", "the workers' drain timeout, if it is over 15s")
}

// AddForeignExpiry adds --foreign-expiry.
func AddForeignExpiry(cmd *cobra.Command, value *time.Duration) {
	AddDuration(cmd, value, "foreign-expiry", "age at which an official processor's ownership is void (default 2m)")
}

// AddPartitions adds a --partition that takes a list. It refuses an empty one, so that an
// unset shell variable cannot widen a command to every partition.
func AddPartitions(cmd *cobra.Command, ids *[]string) {
	cmd.Flags().StringSliceVar(ids, "partition", nil, "`ids` of the partitions to "+cmd.Name()+", with commas between (default: all)")
	Suggest(cmd, "partition")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if cmd.Flags().Changed("partition") && len(*ids) == 0 {
			return fmt.Errorf("--partition is empty: leave it out to %s every partition", cmd.Name())
		}
		return nil
	}
}

// AddPartition adds a --partition that needs one id, and refuses to drop an earlier one.
func AddPartition(cmd *cobra.Command, id *string) {
	cmd.Flags().Func("partition", "the partition's `id`", func(value string) error {
		if *id != "" || strings.Contains(value, ",") {
			return errors.New("give one partition")
		}
		*id = value
		return nil
	})
	Suggest(cmd, "partition")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *id == "" {
			return errors.New("--partition is missing: give the partition's id, which `baton status` shows")
		}
		return nil
	}
}

// Force is the --force flag. A command that would probably lose, repeat or steal
// events refuses, and this one flag overrides every such refusal.
type Force bool

// AddForce adds --force.
func AddForce(cmd *cobra.Command, f *Force) {
	cmd.Flags().BoolVar((*bool)(f), "force", false, "go on where events would probably be lost, repeated or taken from another reader")
}

// Refuse returns the refusal, or nil under --force. why says what would go wrong, and
// safer is a sentence, without its full stop, that names what to do instead.
func (f Force) Refuse(why error, safer string) error {
	if f {
		return nil
	}
	return fmt.Errorf("%w\n%s. To go on anyway, add --force", why, safer)
}

// Reword makes package admin's refusal of a risky call name --force. Any other error stays as it is.
func Reword(err error) error {
	if refusal, ok := errors.AsType[*admin.RiskError](err); ok {
		return Force(false).Refuse(errors.New(refusal.Risk), refusal.Safer)
	}
	return err
}
