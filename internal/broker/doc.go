// Package broker is the only code that reads from Event Hubs. It is a small client on go-amqp,
// behind an interface, [Broker], that tests can also implement in memory. The Azure SDK supplies
// the public types, and does all sending of events.
//
// The client has never run on Azure. So it sends what the official SDK sends, and
// TestBatonSendsWhatTheOfficialSDKSends records the frames of both and compares them field by
// field.
//
// # Connections and links
//
// A [Client] has one connection, with standing links to $cbs and $management on which requests
// overlap. It opens another only if the service has no channel left. Each link has a session and a
// token of its own, as in the official SDKs. The token and the session take one round trip
// together, and the link takes another. All links do that side by side. With the tenure's question
// about the hub, a link is reading after three round trips, and a new connection costs about ten
// more.
//
// A token is renewed ten minutes before it expires, with backoff and a warning if that fails. A
// credential's token is fetched once for all links, because AzureCLICredential runs a program for
// each call (see sharedCredential).
//
// A link never attaches again by itself. Its tenure attaches anew, by offset, and asks about the
// hub before it takes an event. A hub that has been recreated or has failed over gives no other
// sign.
//
// # Events
//
// go-amqp would decode each event on a goroutine of its own, where one odd event closes the link or
// crashes the process. So the tap takes the events' bytes out of the frames before go-amqp sees
// them. A [Message] holds those bytes, and each delivery decodes them anew. The memory budget
// therefore counts true sizes, and a retry gets the event as it arrived.
//
// A link asks for what its present rate brings in a second and two round trips, plus 32 KiB, within
// its share of the budget. The type pace explains why it asks for no more.
//
// # Silence and timeouts
//
// If an answer is awaited and no byte comes for 1 s and two round trips, connection.watch begins a
// session as a ping. After 3.5 s and six round trips, it ends the connection, and the next call
// opens a new one. Even a busy service answers a ping at once, so a slow request costs no
// connection.
//
// A request is given up after 10 s, and any other call after 75 s, but only once a later ping has
// come back (connection.expectAnswer). A request that fails costs no link. No call of go-amqp is
// ever cancelled, since an answer that comes after its call has gone can break the connection. A
// caller that leaves lets the call finish in the background.
//
// # Errors
//
// Errors are told apart by their AMQP condition or status code (see classify). The condition
// amqp:not-found means a missing hub or consumer group only if its description names an entity,
// because the service also gives it for a lost session.
//
// # Goroutines
//
// Each connection has a watch for silence, a renewer of tokens, and a reader for the replies of
// each of $cbs and $management.
package broker
