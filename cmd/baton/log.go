package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ehbaton/baton/internal/clean"
)

type logFlags struct{ level, format string }

func addLogFlags(cmd *cobra.Command, f *logFlags) {
	cmd.Flags().StringVar(&f.level, "log-level", "info", "least `level` to log: debug, info, warn or error")
	cmd.Flags().StringVar(&f.format, "log-format", "text", "`format` of the logs: text or json")
	suggest(cmd, "log-level", "debug", "info", "warn", "error")
	suggest(cmd, "log-format", "text", "json")
}

func (p *process) logger(f logFlags) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(strings.ToLower(clean.Value(f.level)))
	if err != nil || level > zapcore.ErrorLevel {
		return nil, fmt.Errorf("--log-level is %.20q: use debug, info, warn or error", f.level)
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime, config.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	switch strings.ToLower(clean.Value(f.format)) {
	case "text":
		encoder = zapcore.NewConsoleEncoder(config)
	case "json":
		encoder = zapcore.NewJSONEncoder(config)
	default:
		return nil, fmt.Errorf("--log-format is %.20q: use text or json", f.format)
	}
	// The notice ignores the level: without it the log would look complete.
	p.notes.wordNotice(func(dropped int64) string {
		entry := zapcore.Entry{Level: zapcore.WarnLevel, Time: time.Now(), Message: "dropped log lines that standard error did not take"}
		line, err := encoder.EncodeEntry(entry, []zap.Field{zap.Int64("lines", dropped)})
		if err != nil {
			return entry.Message + "\n"
		}
		defer line.Free()
		return line.String()
	})
	stream := zapcore.AddSync(p.notes)
	return zap.New(zapcore.NewCore(encoder, stream, level), zap.ErrorOutput(stream)), nil
}
