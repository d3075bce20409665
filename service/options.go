package service

import (
	"crypto/tls"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/ehbaton/baton/processor"
)

// Options configures [Run] and [Open]. A zero field means its default.
type Options struct {
	// Processor configures the processor. Its Logger or Slog takes the place of the service's
	// log, and its MeterProvider gets the processor's metrics in place of /metrics. On
	// PostgreSQL the heartbeat and the lease default to those of postgres.Timings.
	Processor processor.Options
	// Process says how the handler is called.
	Process processor.ProcessOptions

	// Credential signs in where the settings hold no key, signature or password. The default
	// is azidentity's DefaultAzureCredential, which is made only if it is needed.
	Credential azcore.TokenCredential
	// TLS is for the hub and for Blob Storage. The default trusts the system's authorities.
	TLS *tls.Config
	// Getenv reads a variable. The default is os.Getenv.
	Getenv func(name string) string
}
