package main

import (
	"errors"

	"github.com/ehbaton/baton/admin"
)

// reword words package admin's refusal of a risky call as the command's own. Any other
// error stays as it is.
func reword(err error) error {
	if refusal, ok := errors.AsType[*admin.RiskError](err); ok {
		return force(false).refuse(errors.New(refusal.Risk), refusal.Safer)
	}
	return err
}
