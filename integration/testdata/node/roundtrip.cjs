// Sends an event with the official JavaScript SDK, asks for properties, reads the
// event, and prints a line for each step. Usage: node roundtrip.cjs SENDER READER
// Each is a connection string, or a namespace to use with a made-up token.
const { EventHubConsumerClient, EventHubProducerClient, earliestEventPosition } = require("@azure/event-hubs");

const credential = { getToken: async () => ({ token: "made-up", expiresOnTimestamp: Date.now() + 3600_000 }) };
const options = { retryOptions: { maxRetries: 0 } };
const settings = (to) => (to.startsWith("Endpoint=") ? [to, "events", options] : [to, "events", credential, options]);

const producer = new EventHubProducerClient(...settings(process.argv[2]));
const consumer = new EventHubConsumerClient("$Default", ...settings(process.argv[3]));
const steps = {
  send: () => producer.sendBatch([{ body: "from JavaScript" }], { partitionId: "0" }).then(() => "done"),
  partitions: () => consumer.getPartitionIds(),
  receive: () =>
    new Promise((resolve, reject) => {
      const handlers = {
        processEvents: async (events) => events.length > 0 && resolve(events[0].body),
        processError: async (error) => reject(error),
      };
      consumer.subscribe("0", handlers, { startPosition: earliestEventPosition });
    }),
};

(async () => {
  for (const [name, step] of Object.entries(steps)) {
    console.log(`${name}: ${await step().catch((error) => error.code ?? error)}`);
  }
  await Promise.all([producer.close(), consumer.close()]);
})();
