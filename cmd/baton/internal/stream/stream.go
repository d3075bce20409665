// Package stream tells when lines that were written to standard output are safe:
// a file's once it is synced, and a pipe's once its reader has taken them.
package stream
