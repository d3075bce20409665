// The official JavaScript processor, with the environment and the output of
// `baton consume`. Usage: node consume.cjs NAME INTERVAL_MS EXPIRY_MS
const { writeSync } = require("node:fs");
const { EventHubConsumerClient, latestEventPosition } = require("@azure/event-hubs");
const { BlobCheckpointStore } = require("@azure/eventhubs-checkpointstore-blob");
const { ContainerClient } = require("@azure/storage-blob");

const [name, interval, expiry] = process.argv.slice(2);
const env = process.env;

// This SDK drops the port from the namespace and Go's keeps it. On Azure there is
// no port. For the emulator it is put back, so that both use one prefix.
const fullyQualifiedNamespace = /Endpoint=sb:\/\/([^;/]+)/.exec(env.EVENTHUB_CONNECTION_STRING)[1];
const blobs = new BlobCheckpointStore(
  new ContainerClient(env.CHECKPOINTSTORE_STORAGE_CONNECTION_STRING, env.CHECKPOINTSTORE_STORAGE_CONTAINER_NAME),
);
const aligned = (record) => ({ ...record, fullyQualifiedNamespace });
const store = {
  listOwnership: (_, ...rest) => blobs.listOwnership(fullyQualifiedNamespace, ...rest),
  listCheckpoints: (_, ...rest) => blobs.listCheckpoints(fullyQualifiedNamespace, ...rest),
  claimOwnership: (records, ...rest) => blobs.claimOwnership(records.map(aligned), ...rest),
  updateCheckpoint: (record, ...rest) => blobs.updateCheckpoint(aligned(record), ...rest),
};

const client = new EventHubConsumerClient("$Default", env.EVENTHUB_CONNECTION_STRING, env.EVENTHUB_NAME, store, {
  identifier: name,
  loadBalancingOptions: {
    strategy: "greedy",
    updateIntervalInMs: Number(interval),
    partitionOwnershipExpirationIntervalInMs: Number(expiry),
  },
});
client.subscribe(
  {
    async processEvents(events, context) {
      for (const event of events) {
        writeSync(1, JSON.stringify({ partition: context.partitionId, sequence: event.sequenceNumber }) + "\n");
      }
      if (events.length > 0) {
        await context.updateCheckpoint(events.at(-1));
      }
    },
    async processError(error, context) {
      console.error(new Date().toISOString(), `partition ${context.partitionId}: ${error.message}`);
    },
  },
  // From "latest", a checkpoint that the processor failed to use shows as a loss.
  { startPosition: latestEventPosition, maxBatchSize: 100, maxWaitTimeInSeconds: 1 },
);
process.once("SIGTERM", () => client.close().then(() => process.exit(0)));
