package main

import (
	"os"
	"testing"

	"github.com/ehbaton/baton/emulator"
)

func TestARunToAPipeEndsWellOnlyIfItsLastLinesAreTaken(t *testing.T) {
	onPipeAndSocket(t, func(t *testing.T, reader, writer *os.File) {
		w := newWorld(t, emulator.Options{Partitions: 1})
		w.fill("0", 200)
		c := w.runOn(writer, "consume", "--until", "latest")
		take(t, reader, 200)
		c.succeeds()
		w.wantLags(0)

		w.fill("0", 1)
		w.runOn(writer, untilArgs("latest")...).fails("the last lines were not taken", "Unfinished: partition 0.")
		take(t, reader, 1)
		w.fill("0", 1)
		c = w.runOn(writer, "consume", "--until", "latest")
		take(t, reader, 1)
		must(t, reader.Close())
		c.fails("the reader of standard output has gone", "did not reach its end")
		if lag := w.lags()[0]; lag == 0 {
			t.Error("a line that was not taken is checkpointed")
		}
	})
}
