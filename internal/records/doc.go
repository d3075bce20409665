// Package records gives meaning to what a consumer group keeps in the store: members, ownerships,
// checkpoints, suspensions and the hint. It is the one place that knows the stored format, which
// every later release must still read. The directory integration/testdata/released has what each
// release stored, and a test opens it.
//
// # Writes and lifetimes
//
// Every write of a [Group] is a compare-and-swap on the [Version] that was last read. The same goes
// for an expulsion, which deletes a member record only with its ETag, so it cannot win against a
// heartbeat that landed first. [Member.Life] judges expiry by the store's clock alone, with a
// second allowed for rounding.
//
// # Names
//
// A record is a name with metadata, and has no content. In Blob Storage it is an empty blob: Put
// Blob only creates it, and every update is Set Blob Metadata.
//
// All names begin with "<namespace>/<hub>/<group>/", where the namespace includes an emulator's
// port. That prefix is spelled as the store already has it, or in lower case for a new group (see
// [Locate]).
//
// The keys ownerid, offset and sequencenumber are the official SDKs' own. Those SDKs ignore the
// other keys, and erase them when they write. Baton also ignores keys that it does not know.
//
// Below, numbers are decimal, times are in RFC 3339, and a flag is "true" or absent. Free text is
// cut to [MaxText] bytes and escaped as in a URL's query.
//
// # Members
//
// The record "member/<owner id>" is a [Member]:
//
//   - state: "active", "waiting", "leaving" or "impaired".
//   - leasems: the member's lease, in milliseconds.
//   - beat: a count that rises with each write.
//   - yields: a flag that asks the group to attach at owner level 0.
//   - joining: a flag that says that the member is impaired only because it is new.
//   - features: words between commas. "seek" says that the member has no ResumeSource, and "load"
//     that it asks to share by load. "suspend" and "hint" are always there, because the second
//     release requires them of its peers.
//   - capacity: the member's capacity for load, if it states one.
//
// # Ownerships
//
// The record "ownership/<partition>" is an [Ownership]:
//
//   - ownerid: the owner id, which is empty once the partition is released.
//   - epoch: the latest tenure's epoch. An owner without one is an official processor.
//   - load: the latest load that an owner measured.
//   - heir: the member that a release by load was for.
//   - trouble: the [PartitionState], while the partition is unhealthy. "receiving" is read as
//     "unsaved". The next five keys come only with this one.
//   - troubleevent: the sequence number of the first unprocessed event. If the partition is held,
//     it is that of the event at fault, or -1 if none is.
//   - troubleenqueued: the time when the first unprocessed event was enqueued, if that is known.
//   - troublesince: the time when the trouble began, by the store's clock.
//   - troubleerror: the error, as free text.
//   - troubleearlier: a flag that says that events before the one at fault are unfinished.
//   - repeat and repeatwhy: the sequence number of the last event delivered by a tenure whose work
//     was not all saved, and the reason as free text. They stay until the partition is read again
//     or reset.
//
// # Checkpoints
//
// The record "checkpoint/<partition>" is a [Checkpoint]:
//
//   - offset: the last processed event's offset, exactly as the hub gave it, or -1 if it is
//     unknown.
//   - sequencenumber: the same event's sequence number, or -1 if it is unknown. If both are -1
//     there is no position, and reading starts at the oldest event or at starttime.
//   - epoch: the epoch of the tenure that fenced the record.
//   - hubcreated: the time when the hub was created. It is absent while the hub is geo-replicated.
//   - unused: how many sequence numbers after the position are believed to have no event. It only
//     corrects the lag and the counts of missed events.
//   - enqueued: the sequence number, "@", and the time when that event was enqueued. It gives the
//     lag in time, and tells the event from a later one with the same number.
//   - use: "advisory" if a ResumeSource overrules the checkpoint, or "transactional" if a handler
//     commits with it.
//   - pinned: the sequence number of the first event that the start option chose. It is -1 while
//     the first event of a start time is unknown.
//   - reported: the sequence number before which events that expired during a suspension have been
//     counted.
//   - missed: the time at which events were last found to have expired unread.
//   - fromzero: a flag that says, while there is no position, that event 0 is owed, so that its
//     expiry is reported.
//   - starttime: the time at which reading starts while there is no position.
//
// # Suspensions
//
// The record "suspension/<partition>" is a [Suspension]:
//
//   - reason: the operator's reason, as free text.
//   - holder: the owner id of the command with which the suspension ends. It is empty for a
//     suspension that stands until it is resumed.
//
// # The hint
//
// The record "changed" has no keys. A new ETag on it asks the members to list the group.
package records
