package logging

import (
	"errors"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Logger logs to the stream. An empty level means info, and an empty format text.
func (s *Stream) Logger(levelName, format string) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(strings.ToLower(levelName))
	if err != nil || level > zapcore.ErrorLevel {
		return nil, errors.New("BATON_LOG_LEVEL is not a level: use debug, info, warn or error")
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime, config.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	switch strings.ToLower(format) {
	case "", "text":
		encoder = zapcore.NewConsoleEncoder(config)
	case "json":
		encoder = zapcore.NewJSONEncoder(config)
	default:
		return nil, errors.New("BATON_LOG_FORMAT is not a format: use text or json")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The notice ignores the level: without it the log would look complete.
	s.notice = func(dropped int64) string {
		entry := zapcore.Entry{Level: zapcore.WarnLevel, Time: time.Now(), Message: "dropped log lines that standard error did not take"}
		line, err := encoder.EncodeEntry(entry, []zap.Field{zap.Int64("lines", dropped)})
		if err != nil {
			return entry.Message + "\n"
		}
		defer line.Free()
		return line.String()
	}
	stream := zapcore.AddSync(s)
	return zap.New(zapcore.NewCore(encoder, stream, level), zap.ErrorOutput(stream)), nil
}
