package main

// heapFloor is the least garbage between two collections. Small events make much
// garbage and a small live heap, so the default floor of 4 MiB has the collector run
// almost without pause. A higher GOGC would also multiply the memory that
// large events take.
const heapFloor = 16 << 20

// ballast returns memory that raises the floor for as long as it is kept alive. It
// is never touched, so it takes no pages itself. Whoever tunes the runtime gets none.
func (p *process) ballast() []byte {
	if p.getenv("GOGC") != "" || p.getenv("GOMEMLIMIT") != "" {
		return nil
	}
	return make([]byte, heapFloor)
}
