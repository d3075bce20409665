// Package integration has only tests: Baton over real sockets, as separate
// processes, beside the official processors, and from outside the module.
//
// They run on the emulator and, where Node.js is installed, on Azurite. With the
// live build tag, TestLive runs on Azure; see docs/live-tests.md.
package integration
