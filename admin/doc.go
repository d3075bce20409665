// Package admin operates a consumer group from outside its workers, on any checkpoint
// store. It does from Go what the baton command does from a shell.
//
// Give [Open] the workers' hub and store, and their timings if those are not the defaults.
// This replays the last hour in a running group:
//
//	group, err := admin.Open(ctx, hub, store, nil)
//	if err != nil {
//		return err
//	}
//	defer group.Close()
//	_, err = group.Reset(ctx, admin.Place{Kind: admin.Ago, Age: time.Hour}, &admin.ResetOptions{Live: true})
//
// Unlike the command, which previews unless it has --execute, a call writes unless its
// options have Preview.
//
// The package works through the store, and cannot force a member to obey. The official
// processors know nothing of suspensions. So Suspend, Skip and a live Reset or Import are
// refused while one is in the group, and one that joins later reads a suspended partition
// like any other.
//
// # Tasks
//
//   - [Group.Status] shows the members, and each partition's owner, lag and trouble.
//   - [Group.Peek] reads events without moving a checkpoint.
//   - [Group.Suspend] stops the reading of some partitions, until [Group.Resume].
//   - [Group.Skip] passes one event that a handler cannot get past.
//   - [Group.Reset] moves checkpoints, to replay events or to pass many.
//   - [Group.Export] and [Group.Import] back checkpoints up, or move them to another store.
//
// # Errors
//
// Test for these with [errors.As] or [errors.Is]:
//
//   - [*LiveError]: the group is running, and the call needs it stopped or needs the
//     option Live.
//   - [*RiskError]: the call would probably lose, repeat or steal events, or miss the
//     workers that were meant. [Options.Force] overrides it.
//   - [*IncapableError]: some members would not obey the change.
//   - [*NotNextError]: the event to skip is not the next unprocessed one.
//   - [ErrBusy]: another reset or skip is working on the partition. Try again.
//   - [ErrBeingRead]: Peek needs [PeekOptions.Via], or a suspended partition.
//   - [ErrUnsaved]: Suspend has stopped the reading, but some events will repeat.
//
// If Reset, Skip or Import returns a nil result, no checkpoint was changed. A reset or an
// import is not atomic across partitions: with an error, its [Result] says which were written.
//
// # Rights
//
// Every call that reaches the hub needs the right to listen, and Export does not reach it.
// In Blob Storage, Status, Peek, Export and previews need only the right to list. The calls
// that write need to read, write, delete and list.
package admin
