// Package emulator runs event hubs and a Blob Storage account inside your process, for
// tests and demos. It needs only Go. The unmodified Azure SDKs for Go, JavaScript and
// Python connect to it over sockets, on free loopback ports by default.
//
//	e := emulator.StartForTest(t, nil) // closed when the test ends
//	if err := e.Append("0", []byte("order 1")); err != nil {
//		t.Fatal(err)
//	}
//	hub := processor.Hub{ConnectionString: e.ConnectionString(), Name: e.HubName()}
//
// Any other Event Hubs client takes the same two values. A Blob client takes
// [Emulator.StorageConnectionString] and [Emulator.ContainerName], and a child process
// that runs the baton command or package service takes [Hub.Environment]. Outside a test,
// use [Start] and [Emulator.Close], or run "baton emulator".
//
// It is not the service. It was written from the SDKs' sources and the service's
// documentation, and has not been compared with Azure. It keeps everything in memory. Its
// keys are fixed and public, so keep it off untrusted networks. It uses real sockets, so
// it does not work inside a [testing/synctest] bubble.
//
// # Several hubs
//
// [Emulator.AddHub] adds a hub at any time, so a pipeline or a dead-letter hub needs only
// one emulator. Each [Hub] has its own partitions, consumer groups, events and epochs.
// Connections, keys and the storage account belong to the [Emulator], and one connection
// can use several hubs. A method of Hub that is called on the emulator acts on the first hub.
//
// # Causing faults
//
//   - To break receivers, use [Hub.DetachLinks], [Hub.RefuseLinks], [Hub.MuteLinks] and
//     [Hub.DelayFirstDelivery].
//   - To throttle senders or lose their acknowledgements, use [Hub.InterceptSends].
//   - To change a hub under its readers, use [Hub.AddPartitions], [Hub.ExpireEvents],
//     [Hub.RecreateHub] and [Hub.ForceFailover].
//   - To break the connections to all hubs, use [Emulator.DropConnections],
//     [Emulator.RefuseConnections], [Emulator.MuteConnections] and [Emulator.FailTokens].
//   - To fail, delay or watch Blob calls, use [Emulator.InterceptStore].
//   - To slow the network, set the round trips and the bandwidth in [Options].
//
// The Go SDK attaches a link only at its first receive, so wait until [Hub.Links] shows
// a link before you break it. Events that the client has prefetched still arrive afterwards.
//
// # Keys and tokens
//
// These credentials may send and receive:
//
//   - [Emulator.ConnectionString].
//   - Any bearer token that [Options.Tokens] allows.
//   - SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE, the key
//     that Microsoft's emulator documents. If the connection string names no port, set
//     [Options.AMQPPort] to 5672.
//
// [Emulator.SendConnectionString] may only send, and [Emulator.ListenConnectionString]
// may only receive. Every credential may ask for the properties of a hub or a partition.
//
// The emulator makes the checks below, and refuses with status 401 or
// amqp:unauthorized-access. One URI covers another if it matches whole path segments from
// the start, whatever their letter case, scheme and port.
//
//   - A token's audience must be a URI on the host that the connection was opened for,
//     and a signature's sr must cover the audience.
//   - The audience must cover the address of a sender or receiver, so a token for one hub
//     opens no other.
//   - The security_token of a request for properties must cover the hub.
//   - A link is detached when its token expires without renewal. A bearer token expires at
//     its exp claim if it is a JWT, and otherwise at the expiration that the client sent with it.
//
// # TLS and WebSockets
//
// The SDKs send a token credential's tokens only over TLS. To test one, set [Options.TLS]
// and connect to [Emulator.Namespace] and [Emulator.StorageEndpoint] with a fake
// azcore.TokenCredential. Put [Emulator.TLSConfig] in the Event Hubs client's options and
// in the Blob client's HTTP transport.
//
// For another process, save [Emulator.CertificatePEM] in a file, as "baton emulator --tls"
// does. Each start makes a new certificate. Then name the file:
//
//   - For baton and other Go programs, in SSL_CERT_FILE. Go ignores that on macOS and Windows.
//   - For JavaScript, in NODE_EXTRA_CA_CERTS.
//   - For Python, in connection_verify, for both the hub's client and the store's. Releases
//     that predate UseDevelopmentEmulator, such as 5.11.0, need TLS on port 5671.
//
// WebSockets are served at /$servicebus/websocket, on the port of [Emulator.Namespace].
// The Go SDK gives NewWebSocketConn a wss:// URL, so either set TLS or dial ws:// instead.
//
// # Geo failover
//
// With [Options.GeoReplicated], offsets are opaque and [Hub.ForceFailover] promotes a
// region that lags. After this call, partition 0 has sequence numbers 0 to 59, and its
// next event is number 60 again:
//
//	err := e.ForceFailover(map[string]int64{"0": 60})
//
// New events belong to the next replication segment, so their offsets differ from those
// of the lost events. An event's segment is in its annotation x-opt-sequence-number-epoch,
// a 32-bit integer that is -1 without geo-replication.
//
// What a receiver gets depends on the position that it starts after:
//
//   - After an event that was kept, it gets the next event as usual.
//   - After a lost offset, it gets every event written since the failover, so it sees
//     sequence numbers go back.
//   - After a lost sequence number that is beyond the partition's present end, it is
//     refused with com.microsoft:argument-error.
//   - After a lost sequence number that has been used again, it gets the events above that
//     number. It misses the new events up to that number, with no error.
//
// The Go SDK reattaches by sequence number, so it meets the last two cases. This behaviour is
// inferred from the service's design, in which positions are ordered by segment first.
//
// # Differences from the service
//
//   - Transport: it speaks AMQP 1.0 over TCP or TLS, bare or in a WebSocket, and always
//     with SASL (ANONYMOUS, MSSBCBS or PLAIN). There is no Kafka, and no sending by HTTP.
//   - Sending: an event or a batch may have 1 MiB, and a partition key 512 bytes. Batches
//     without a key go to each partition in turn, and keys map to partitions as in the
//     JavaScript SDK. There are no idempotent producers or transactions.
//   - Limits: there is no throttling and there are no quotas, except [Options.Bandwidth]
//     and five receivers without an epoch for each consumer group and partition. Idle
//     links stay attached.
//   - Retention: events are dropped by count and size, and never by age. Nothing outlives
//     [Emulator.Close].
//   - Epochs: an epoch is forgotten the moment that its link ends.
//   - Tokens: every key belongs to the namespace. Bearer tokens are compared as text, so a
//     JWT's signature, audience and roles are not checked. A link to $management needs no
//     token of its own.
//   - Malformed input: a malformed frame, or one above 64 KiB, closes its connection with
//     an AMQP error. A malformed message is rejected, and its link stays attached.
//   - Blob calls: it serves Create, Delete and Get Properties of a container, List Blobs, and
//     Put, Get, Get Properties, Set Metadata and Delete of a block blob of up to 4 MiB.
//     Other calls get status 400. There are no leases, snapshots or SAS URLs.
//   - Blob metadata: keys come back in lower case.
//   - Missing blobs: with If-Match, Put Blob gives status 412 and other calls give 404.
//     Azurite gives 412 for Set Metadata, so a client should handle both.
//
// Error conditions and status codes are the service's. So are the phrases below, which
// clients look for, and the rest of the wording is the emulator's own.
//
//   - A missing hub or consumer group gives amqp:not-found, with "The messaging entity
//     '...' could not be found".
//   - A missing partition gives com.microsoft:argument-out-of-range, with "The specified
//     partition is invalid".
//   - A start beyond the end gives com.microsoft:argument-error, with "The supplied offset"
//     or "The supplied sequence number".
//   - An unreadable offset or filter gives amqp:not-allowed, with "is not a valid amqp
//     filter for EventHub entities".
//   - A send under [SendFault.Busy] gives com.microsoft:server-busy, with "50002" and
//     "Please wait N seconds".
//   - A second $cbs link on a connection gives amqp:not-allowed, with "$cbs node has
//     already been opened".
package emulator
