// Preloaded into Azurite. The test holds its standard input open, so Azurite ends
// even when the test process is killed or panics.
process.stdin.on("end", () => process.exit(0)).resume();
