package service

import (
	"crypto/tls"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/ehbaton/baton/processor"
)

// Options configures [Run] and [Open]. A zero field means its default.
type Options struct {
	// Processor configures the processor, with the defaults that [processor.Options] gives. On
	// PostgreSQL the heartbeat and the lease default to 1 s and 5 s instead.
	//
	// Its Logger or Slog takes the place of the service's log, and BATON_LOG_LEVEL and
	// BATON_LOG_FORMAT must then be unset. Its MeterProvider gets the processor's metrics in
	// place of /metrics.
	Processor processor.Options
	// Process says how the handler is called, with the defaults that [processor.ProcessOptions]
	// gives.
	Process processor.ProcessOptions

	// Credential signs in where the settings hold no key, signature or password. The default
	// is azidentity's DefaultAzureCredential, which is made only if it is needed.
	Credential azcore.TokenCredential
	// TLS configures the connections to the hub and to Blob Storage. The default trusts the
	// system's certificate authorities.
	TLS *tls.Config
	// Getenv reads a variable. The default is os.Getenv.
	Getenv func(name string) string
}
