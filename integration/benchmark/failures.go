//go:build linux

package main

import (
	"fmt"
	"strings"
	"sync"
)

// failures collects the runs that could not be measured, so that the others can go on. It is safe for concurrent use.
type failures struct {
	mu   sync.Mutex
	errs []error
}

// fail notes a failure for the report, and logs it at once, since the report may be far off.
func (b *bench) fail(label string, err error) {
	b.progress.Printf("%s failed: %v", label, err)
	b.failures.mu.Lock()
	defer b.failures.mu.Unlock()
	b.failures.errs = append(b.failures.errs, fmt.Errorf("%s: %w", label, err))
}

// take returns the failures since the last call.
func (f *failures) take() (errs []error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	errs, f.errs = f.errs, nil
	return errs
}

// failureTable tells the report's reader that a section's figures come from fewer runs than it asked for.
func failureTable(section string, errs []error) table {
	t := table{title: "Failures in " + section, setUp: "The figures above leave these runs out.", header: []string{"Failure"}}
	for _, err := range errs {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		t.add(firstLine)
	}
	return t
}
