package consumer

import "math"

const (
	// heapFloor is the least garbage between two collections. Small events make much
	// garbage and a small live heap, so the default floor of 4 MiB has the collector run
	// almost without pause. A higher GOGC would also multiply the memory that
	// large events take.
	heapFloor = 16 << 20
	// The collector works harder to keep the process under limitFactor times the budget,
	// or leastLimit. Otherwise it would double what a sudden rise in size brings.
	limitFactor = 4
	leastLimit  = 384 << 20
	// perLink allows for the queues that the AMQP library keeps for each link. No
	// collection frees it, so a limit below the sum would only cost CPU.
	perLink = 2 << 20
)

// tuneCollector sets the limit, and returns memory that raises the floor for as long as
// it is kept alive. That is never touched, so it takes no pages itself. Whoever tunes
// the runtime gets neither.
func (o Options) tuneCollector(partitions int) (ballast []byte) {
	if o.LimitMemory == nil || o.Getenv("GOGC") != "" || o.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	o.LimitMemory(max(leastLimit, perLink*int64(partitions), limitFactor*min(o.Processor.MemoryBudget, math.MaxInt64/limitFactor)))
	return make([]byte, heapFloor)
}
