package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// SlogLogger writes to a slog logger. With none, warnings and errors go to whatever
// slog.Default is at the time.
func SlogLogger(logger *slog.Logger) *zap.Logger { return zap.New(slogCore{logger: logger}) }

type slogCore struct {
	logger *slog.Logger
	fields []zap.Field
}

// slogLevel relies on both packages having info at 0, and slog's levels being 4 apart.
func slogLevel(level zapcore.Level) slog.Level { return 4 * slog.Level(min(level, zap.ErrorLevel)) }

func (c slogCore) Enabled(level zapcore.Level) bool {
	if c.logger == nil {
		return level >= zap.WarnLevel
	}
	return c.logger.Enabled(context.Background(), slogLevel(level))
}

func (slogCore) Sync() error { return nil }

func (c slogCore) With(fields []zap.Field) zapcore.Core {
	return slogCore{c.logger, slices.Concat(c.fields, fields)}
}

func (c slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c slogCore) Write(entry zapcore.Entry, fields []zap.Field) error {
	values := zapcore.NewMapObjectEncoder()
	for _, field := range slices.Concat(c.fields, fields) {
		field.AddTo(values)
	}
	var attrs []slog.Attr
	for _, key := range slices.Sorted(maps.Keys(values.Fields)) {
		attrs = append(attrs, slog.Any(key, values.Fields[key]))
	}
	cmp.Or(c.logger, slog.Default()).LogAttrs(context.Background(), slogLevel(entry.Level), "baton: "+entry.Message, attrs...)
	return nil
}

// LogWatch notices a logger that blocks, as one does on a full pipe. Any goroutine
// of the processor may then be stuck in it while the others go on.
type LogWatch struct {
	mu      sync.Mutex
	waiting int
	moved   time.Time // when a write last ended, or began as the only one
}

// BlockedFor returns for how long writes have been waiting with none getting through.
func (w *LogWatch) BlockedFor() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting > 0 {
		return time.Since(w.moved)
	}
	return 0
}

// Wrap puts a tally before and after the writes of a core, which still decides for
// itself what to write.
func (w *LogWatch) Wrap(core zapcore.Core) zapcore.Core {
	return zapcore.NewTee(tally{zapcore.NewNopCore(), w, 1}, core, tally{zapcore.NewNopCore(), w, -1})
}

// tally enables no level, but joins each entry that the other core's level lets in.
type tally struct {
	zapcore.Core
	watch *LogWatch
	delta int
}

func (t tally) With([]zap.Field) zapcore.Core { return t }

func (t tally) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(entry, t)
}

func (t tally) Write(zapcore.Entry, []zap.Field) error {
	w := t.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting == 0 || t.delta < 0 {
		w.moved = time.Now()
	}
	w.waiting += t.delta
	return nil
}
