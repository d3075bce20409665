// Package blobstore serves the Azure Blob Storage calls that a checkpoint store makes.
package blobstore

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"
)

const headerTimeout = 30 * time.Second

// Config describes a server.
type Config struct {
	Account   string
	Key       []byte
	Tokens    []string    // the bearer tokens accepted; empty accepts any
	Container string      // exists from the start
	PageSize  int         // caps a page of List Blobs
	TLS       *tls.Config // nil for plain HTTP
}

// Server is a running storage account.
type Server struct {
	config     Config
	account    *account
	http       *http.Server
	closed     chan struct{}
	goroutines sync.WaitGroup

	mu        sync.Mutex
	intercept func(Call) Fault
	calls     map[Operation]int64
	listBytes int64
}

// Serve starts a server, which takes over the listener.
func Serve(listener net.Listener, config Config) *Server {
	s := &Server{config: config, account: newAccount(config.Container), closed: make(chan struct{}), calls: map[Operation]int64{}}
	if config.TLS != nil {
		// This offers no HTTP/2, so a lost reply cuts one call's connection only.
		listener = tls.NewListener(listener, config.TLS)
	}
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.handle),
		ReadHeaderTimeout: headerTimeout,
		ErrorLog:          log.New(io.Discard, "", 0),
		ConnState:         s.track,
	}
	s.goroutines.Go(func() { _ = s.http.Serve(listener) })
	return s
}

// track lets Close wait for the goroutine of each connection.
func (s *Server) track(_ net.Conn, state http.ConnState) {
	if state == http.StateNew {
		s.goroutines.Add(1)
	}
	if state == http.StateClosed {
		s.goroutines.Done()
	}
}

// Close stops the server and waits for its goroutines. Call it once.
func (s *Server) Close() error {
	close(s.closed)
	err := s.http.Close()
	s.goroutines.Wait()
	return err
}

// Intercept has f decide the fault of each call from now on. Nil means none.
func (s *Server) Intercept(f func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = f
}

// Stats returns the number of calls of each kind, and the size of all List replies.
func (s *Server) Stats() (calls map[Operation]int64, listBytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.calls), s.listBytes
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	var reply response
	request, err := s.parse(r)
	if err == nil {
		reply, err = s.runWithFault(request)
	}
	if errors.Is(err, errNoReply) {
		panic(http.ErrAbortHandler) // net/http's way to cut a connection
	}
	if err != nil {
		failed, ok := errors.AsType[*failure](err)
		if !ok {
			failed = &failure{http.StatusBadRequest, "InvalidInput", fmt.Sprintf("The request could not be read: %v.", err)}
		}
		reply = failed.response()
	}
	reply.write(w, r)
}

func (s *Server) run(r *request) (response, error) {
	switch r.Operation {
	case OpContainer:
		return s.account.containerCall(r)
	case OpList:
		reply, err := s.account.list(r, s.config)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listBytes += int64(len(reply.body))
		return reply, err
	}
	return s.account.blobCall(r)
}
