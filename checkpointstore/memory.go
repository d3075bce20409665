package checkpointstore

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Memory is a [Store] for tests, which several processors in one process may share. Its
// records end with the process, so a program that restarts has no checkpoints.
type Memory struct {
	mu      sync.RWMutex
	records []Record // in order of name
	writes  uint64
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{} }

// List implements [Store].
func (m *Memory) List(ctx context.Context, prefix string) (Listing, error) {
	if err := ctx.Err(); err != nil {
		return Listing{}, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	listed := slices.Clone(m.under(prefix))
	for i := range listed {
		listed[i] = detached(listed[i])
	}
	return Listing{Records: listed, Time: time.Now().UTC()}, nil
}

// Folders implements [Store].
func (m *Memory) Folders(ctx context.Context, prefix string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	folders := map[string]bool{}
	for _, record := range m.under(prefix) {
		if folder, _, nested := strings.Cut(record.Name[len(prefix):], "/"); nested {
			folders[folder] = true
		}
	}
	return slices.Sorted(maps.Keys(folders)), nil
}

// Get implements [Store].
func (m *Memory) Get(ctx context.Context, name string) (Record, bool, error) {
	if err := ctx.Err(); err != nil {
		return Record{}, false, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	i, found := m.find(name)
	if !found {
		return Record{}, false, nil
	}
	return detached(m.records[i]), true, nil
}

// Put implements [Store].
func (m *Memory) Put(ctx context.Context, name string, metadata map[string]string, etag string) (Record, bool, error) {
	if err := ctx.Err(); err != nil {
		return Record{}, false, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	i, found := m.find(name)
	switch {
	case !found && etag == "":
		m.records = slices.Insert(m.records, i, Record{})
	case !found || m.records[i].ETag != etag:
		return Record{}, false, nil
	}
	lowered := make(map[string]string, len(metadata))
	for key, value := range metadata {
		lowered[strings.ToLower(key)] = value
	}
	m.writes++
	m.records[i] = Record{Name: name, Metadata: lowered, ETag: strconv.FormatUint(m.writes, 10), Modified: time.Now().UTC()}
	return detached(m.records[i]), true, nil
}

// Delete implements [Store].
func (m *Memory) Delete(ctx context.Context, name, etag string) (bool, error) {
	if etag == "" {
		return false, errNoETag
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	i, found := m.find(name)
	if !found || m.records[i].ETag != etag {
		return false, nil
	}
	m.records = slices.Delete(m.records, i, i+1)
	return true, nil
}

func (m *Memory) find(name string) (int, bool) {
	return slices.BinarySearchFunc(m.records, name, func(r Record, name string) int {
		return strings.Compare(r.Name, name)
	})
}

func (m *Memory) under(prefix string) []Record {
	from, _ := m.find(prefix)
	to := from
	for to < len(m.records) && strings.HasPrefix(m.records[to].Name, prefix) {
		to++
	}
	return m.records[from:to]
}

// detached returns a copy that shares nothing with the stored record.
func detached(record Record) Record {
	record.Metadata = maps.Clone(record.Metadata)
	return record
}
