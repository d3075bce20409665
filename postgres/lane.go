package postgres

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// pipelineDepth is the most calls that share a round trip.
const pipelineDepth = 32

// statement is SQL with its arguments as text. Nothing is prepared on the session, which
// PgBouncer would not keep.
type statement struct {
	text string
	args [][]byte
}

func sql(text string, args ...string) statement {
	s := statement{text: text}
	for _, arg := range args {
		s.args = append(s.args, []byte(arg))
	}
	return s
}

// lane carries one kind of the store's calls on connections of its own. Calls that find
// them all busy are sent together, each as its own transaction. At one call for each
// round trip, hundreds of partitions on a distant server would run out of time in the queue.
type lane struct {
	pool    *pgxpool.Pool
	senders chan struct{} // holds a value for each goroutine that is sending
	waiting chan *request // unbuffered, so a caller that gives up leaves nothing behind
}

type request struct {
	ctx        context.Context
	statements []statement
	read       func(pgx.Rows) error // of the last statement
	done       chan error
}

// do returns as soon as ctx ends. Read may then still be called.
func (l *lane) do(ctx context.Context, statements []statement, read func(pgx.Rows) error) error {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	r := &request{ctx, statements, read, make(chan error, 1)}
	select {
	case l.senders <- struct{}{}:
		go func() {
			l.send(l.gather(r))
			<-l.senders
		}()
	case l.waiting <- r: // another call's sender has taken it along
	case <-ctx.Done():
	}
	select {
	case err := <-r.done:
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// gather returns the first request with those that are waiting for a sender.
func (l *lane) gather(first *request) []*request {
	requests := []*request{first}
	for len(requests) < pipelineDepth {
		select {
		case r := <-l.waiting:
			requests = append(requests, r)
		default:
			return requests
		}
	}
	return requests
}

func (r *request) abandoned() bool { return r.ctx.Err() != nil }

// send waits for the server until the last of the callers has left.
func (l *lane) send(requests []*request) {
	if requests = slices.DeleteFunc(requests, (*request).abandoned); len(requests) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func(callers []*request) {
		for _, r := range callers {
			<-r.ctx.Done()
		}
		cancel()
	}(slices.Clone(requests))

	conn, err := l.pool.Acquire(ctx)
	if err != nil {
		closeIdle(l.pool)
		for _, r := range requests {
			r.done <- unacquired(err)
		}
		return
	}
	if requests = slices.DeleteFunc(requests, (*request).abandoned); len(requests) > 0 {
		exchange(ctx, conn.Conn(), requests)
	}
	if conn.Conn().IsClosed() {
		closeIdle(l.pool)
	}
	release(conn)
}

// exchange answers each request as its reply comes, so that none waits for a later one's lock.
func exchange(ctx context.Context, conn *pgx.Conn, requests []*request) {
	pipeline := conn.PgConn().StartPipeline(ctx)
	for _, r := range requests {
		for _, s := range r.statements {
			pipeline.SendQueryParams(s.text, s.args, nil, nil, []int16{pgx.BinaryFormatCode})
		}
		pipeline.SendPipelineSync()
	}
	broken := pipeline.Flush()
	for i, r := range requests {
		err := broken
		if err == nil {
			if err = r.receive(conn, pipeline); conn.IsClosed() {
				broken = err
			}
		}
		// The last caller's leaving ends ctx, which would break a pipeline that is still open.
		if i == len(requests)-1 {
			_ = pipeline.Close() // each request has its own error
		}
		r.done <- err
	}
}

// receive reads up to the end of the request's transaction, whose commit can fail too.
func (r *request) receive(conn *pgx.Conn, pipeline *pgconn.Pipeline) (failure error) {
	for count := 1; ; count++ {
		result, err := pipeline.GetResults()
		if reader, ok := result.(*pgconn.ResultReader); ok && count == len(r.statements) {
			err = r.read(pgx.RowsFromResultReader(conn.TypeMap(), reader))
		} else if ok {
			_, err = reader.Close()
		}
		failure = cmp.Or(failure, err)
		if _, over := result.(*pgconn.PipelineSync); over {
			return failure
		}
		if conn.IsClosed() || result == nil && codeOf(err) == "" {
			return cmp.Or(failure, errDisconnected)
		}
	}
}
