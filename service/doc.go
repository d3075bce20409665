// Package service makes a whole worker of a handler:
//
//	func main() {
//		if err := service.Run(context.Background(), processor.EventHandler(handle), nil); err != nil {
//			log.Fatal(err)
//		}
//	}
//
// [Run] finds the hub and the checkpoint store in environment variables, signs in, logs to
// standard error, serves probes and Prometheus metrics at BATON_LISTEN, and hands its
// partitions to its peers when it is told to stop. [processor.Handler] says which kind of
// handler suits a job.
//
// # What is not guaranteed
//
// The limits of package [processor] apply. Above all, an event may be handled twice after a
// crash, unless the handler is that of [Service.Postgres]. A process that is killed before it
// has finished stopping has crashed: nothing is lost, but events repeat. The log never blocks
// the worker, so it drops lines, and counts them, if standard error is not read.
//
// # Variables
//
// They are those of the baton command. To try a worker without Azure, set the ones that `baton
// emulator` prints.
//
// The hub:
//
//   - EVENTHUB_CONNECTION_STRING, or else EVENTHUB_NAMESPACE, which is a host name.
//   - EVENTHUB_NAME, unless the connection string has an EntityPath.
//   - EVENTHUB_CONSUMER_GROUP. The default is the connection string's ConsumerGroup, or else
//     $Default.
//   - EVENTHUB_TRANSPORT is amqp, or websockets for port 443 and HTTPS_PROXY. The default is
//     the connection string's TransportType, or else amqp.
//
// The store, which is either Blob Storage or PostgreSQL:
//
//   - CHECKPOINTSTORE_STORAGE_CONNECTION_STRING, or else CHECKPOINTSTORE_STORAGE_ENDPOINT,
//     which is the URL of the account or the container.
//   - CHECKPOINTSTORE_STORAGE_CONTAINER_NAME, unless the endpoint names the container.
//   - CHECKPOINTSTORE_POSTGRES_URL, in place of those three.
//
// Reporting:
//
//   - BATON_LISTEN, such as ":8080", is where to serve the paths of [Service.Monitoring]. The
//     default is nowhere.
//   - BATON_LOG_LEVEL is debug, info, warn or error. The default is info.
//   - BATON_LOG_FORMAT is text or json. The default is text.
//
// A setting with no key or signature signs in with an Azure identity. See [Options.Credential].
//
// # Starting
//
// The start fails within seconds if a variable is missing or wrong, if BATON_LISTEN is taken,
// or if the hub or the store is silent. Once it is running, a worker outlives any outage.
//
// A missing container or table is created, unless another processor is reading the consumer
// group. That is how a mistyped name looks, and going on would take that processor's partitions
// and repeat its events. [processor.Options.DisplaceReaders] goes on all the same.
//
// # Stopping
//
// SIGTERM, SIGINT or the end of the context hands the partitions to peers, and Run then returns
// nil. The handler still gets events meanwhile, so keep whatever it writes to open until Run
// has returned. A stop usually takes a second or two. Allow it 60 s at the default timings.
//
// A second signal skips the wait for peers and for the events in hand, which then repeat. A
// third kills the process.
//
// # Using the parts
//
// [Open] makes the same start as Run, and returns a [Service] for a program that needs more:
//
//   - [Service.Postgres] and then [Service.Run] apply events to PostgreSQL exactly once.
//   - [Service.Container] writes blobs in the checkpoints' storage account.
//   - [Service.Monitoring] serves the probes and metrics from a server of your own.
//   - [Service.NewProcessor] and [Service.Process] run several processors in one program.
package service
