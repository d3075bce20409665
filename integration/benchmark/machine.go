//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// preamble says where and how the figures were taken.
func (c config) preamble() string {
	text := fmt.Sprintf("%s, %d cores, %.0f GiB; %s/%s, %s. Load average at the start: %s.\n"+
		"Broker and store are the emulator, on loopback, with %s added to each store call, unless a table gives round trips.\n"+
		"A figure is the median (min to max) of %d runs, or of %d for the rate into PostgreSQL.\n",
		cmp.Or(procField("/proc/cpuinfo", "model name"), "Unknown processor"), runtime.NumCPU(),
		procBytes("/proc/meminfo", "MemTotal")/(1<<30), runtime.GOOS, runtime.GOARCH, runtime.Version(),
		loadAverage(), storeLatency, c.runs, c.postgresRuns)
	if c.quick {
		text += "\n**Taken with -quick: the sizes are too small for the figures to mean anything.**\n"
	}
	if c.profiles != "" {
		text += "\n**Taken while profiling.**\n"
	}
	return text
}

func loadAverage() string {
	content, _ := os.ReadFile("/proc/loadavg")
	lastMinute, _, _ := strings.Cut(string(content), " ")
	return cmp.Or(lastMinute, "unknown")
}

// procField returns the value of the first "name: value" line, or "" if there is none.
func procField(path, name string) string {
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// procBytes reads a field that is given in kB, or returns zero.
func procBytes(path, name string) float64 {
	kB, _ := strconv.ParseFloat(strings.TrimSuffix(procField(path, name), " kB"), 64)
	return kB * 1024
}

// peakMemory returns this process's highest resident size in bytes. Getrusage
// will not do, because a child inherits its parent's maximum.
func peakMemory() float64 { return procBytes("/proc/self/status", "VmHWM") }

// cpuTime returns this process's user and system time.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
