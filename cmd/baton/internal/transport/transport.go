// Package transport has the command's HTTP client, and its advice on proxies.
package transport

import (
	"context"
	"errors"
	"fmt"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/proxy"
)

// Explain adds advice to a failure to connect by plain AMQP where a proxy is set.
func Explain(err error, target broker.Target, getenv func(string) string) error {
	answered := broker.IsSetup(err) || broker.LacksToken(err) || errors.Is(err, broker.ErrBusy)
	if err == nil || answered || errors.Is(err, context.Canceled) || target.ClientOptions.NewWebSocketConn != nil {
		return err
	}
	if name, value := proxy.Variable(target.WebSocketURL(), getenv); value != "" {
		return fmt.Errorf("%w; %s is set, but plain AMQP cannot use a proxy: try --transport websockets", err, name)
	}
	return err
}
