package emulator

// These controls act on what all hubs share.

// DropConnections cuts every AMQP connection without warning, as a network
// fault would. Their links are gone when it returns, and clients may reconnect.
func (e *Emulator) DropConnections() { e.broker.DropConnections() }

// RefuseConnections starts or ends an outage of the broker, which drops the
// present AMQP connections and cuts each new one at once. The store is not affected.
func (e *Emulator) RefuseConnections(refuse bool) { e.broker.RefuseConnections(refuse) }

// MuteConnections makes the AMQP connections that are open now fall silent: they send
// nothing more, heartbeats included, and ignore what they get. Their receivers count as
// attached until the client hangs up. New connections work. It returns how many there were.
func (e *Emulator) MuteConnections() int { return e.broker.MuteConnections() }

// FailTokens makes the namespace answer every token that a client presents with a status,
// such as 500, and grant nothing. In AMQP those are the put-token requests to $cbs. Zero ends
// that. Tokens that were accepted earlier last until they expire.
func (e *Emulator) FailTokens(status int) { e.broker.FailTokens(status) }

// TokenCalls returns how often clients have presented a token to $cbs, failures included.
func (e *Emulator) TokenCalls() int64 { return e.broker.TokenCalls() }

// SetGeoReplicated changes Options.GeoReplicated, for every hub. Attached receivers
// stay, and events that are already stored get offsets of the new form too. Once it is
// off, offsets are integers again and opaque ones are refused. The creation time does
// not change, so after a failover it stays the new region's.
func (e *Emulator) SetGeoReplicated(on bool) { e.broker.SetGeoReplicated(on) }

// ManagementCalls returns how many requests there were for the properties of
// any hub or of a partition.
func (e *Emulator) ManagementCalls() int64 { return e.broker.ManagementCalls() }
