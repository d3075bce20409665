//go:build unix

package integration

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// blobEvents is how many events fill a blob under rollBySize.
const blobEvents = 64

var rollBySize = fmt.Sprint("-roll-bytes=", blobEvents*exampleBodySize)

// uploads sees the archiver's uploads, refused ones included.
type uploads struct {
	mu     sync.Mutex
	counts map[string]int // by blob
	fault  func(blob string) emulator.StoreFault
}

func (s exampleSite) watchUploads() *uploads {
	u := &uploads{counts: map[string]int{}}
	s.emulator.InterceptStore(func(call emulator.StoreCall) (fault emulator.StoreFault) {
		if call.Container != "archive" || call.Operation != emulator.StorePut {
			return fault
		}
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.counts[call.Blob]++; u.fault != nil {
			fault = u.fault(call.Blob)
		}
		return fault
	})
	return u
}

// failUntil gives each upload its fault until one is the last, whose blob it returns through a channel.
func (u *uploads) failUntil(fault func(attempts int) (_ emulator.StoreFault, last bool)) <-chan string {
	u.mu.Lock()
	defer u.mu.Unlock()
	blobs := make(chan string, 1)
	u.fault = func(blob string) emulator.StoreFault {
		f, last := fault(u.counts[blob])
		if last {
			u.fault = nil
			blobs <- blob
		}
		return f
	}
	return blobs
}

// readArchive shows visit each line of each blob, and returns the blobs' sizes as stored.
func (s exampleSite) readArchive(visit func(blob string, line []byte)) map[string]int64 {
	s.t.Helper()
	archive, sizes := testrig.ContainerClient(s.t, s.storage, "archive"), map[string]int64{}
	page, err := archive.NewListBlobsFlatPager(nil).NextPage(s.t.Context())
	testrig.Check(s.t, err)
	var readers sync.WaitGroup
	var visiting sync.Mutex
	for _, item := range page.Segment.BlobItems {
		sizes[*item.Name] = *item.Properties.ContentLength
		readers.Go(func() {
			content, err := archive.NewBlobClient(*item.Name).DownloadStream(s.t.Context(), nil)
			if err != nil {
				s.t.Error(err)
				return
			}
			defer func() { _ = content.Body.Close() }()
			visiting.Lock()
			defer visiting.Unlock()
			unzipped, err := gzip.NewReader(content.Body)
			if err == nil {
				lines := bufio.NewScanner(unzipped)
				for lines.Scan() {
					visit(*item.Name, lines.Bytes())
				}
				err = lines.Err()
			}
			if err != nil {
				s.t.Errorf("reading %s: %v", *item.Name, err)
			}
		})
	}
	readers.Wait()
	return sizes
}

// wantArchivedOnce checks that the blobs have every event up to ends, and up to each partition's last in
// them, once and intact. It returns how many events each blob has.
func (s exampleSite) wantArchivedOnce(ends marks) map[string]int {
	s.t.Helper()
	counts := map[string]int{}
	s.readArchive(func(blob string, line []byte) {
		var event struct {
			Sequence int64
			Text     string
		}
		partition := strings.Split(blob, "/")[1]
		if err := json.Unmarshal(line, &event); err != nil || event.Text != exampleBody(partition, event.Sequence) {
			s.t.Errorf("%s has the line %s: %v", blob, line, err)
		}
		s.ledger.record(blob, partition, event.Sequence)
		ends[partition] = max(ends[partition], event.Sequence)
		counts[blob]++
	})
	s.ledger.count(nil, ends).wantEachOnce(s.t)
	return counts
}

func TestTheArchiverStoresEachEventOnceThroughFailedFlushesAndACrash(t *testing.T) {
	t.Parallel()
	s := newExampleSite(t, "archiver", 4, rollBySize, "-roll-interval=200ms")
	u := s.watchUploads()
	victim := s.start("victim", victimLease)
	strike := func(what string, fault func(attempts int) (emulator.StoreFault, bool)) string {
		blob := u.failUntil(fault)
		s.send(200)
		return testrig.Receive(t, what, blob)
	}

	// The sixth attempt is of half the events.
	strike("an outage", func(attempts int) (emulator.StoreFault, bool) {
		return emulator.StoreFault{Status: http.StatusServiceUnavailable}, attempts == 6
	})
	s.awaitSaved()
	unanswered := strike("a lost reply", func(int) (emulator.StoreFault, bool) { return emulator.StoreFault{LoseReply: true}, true })
	s.awaitSaved()
	// The upload lands, and its checkpoint is never saved.
	orphan := strike("a crash", func(int) (emulator.StoreFault, bool) {
		victim.kill()
		return emulator.StoreFault{}, true
	})

	// Its blobs end at other events than the victim's.
	successor := s.start("successor", fmt.Sprint("-roll-bytes=", 50*exampleBodySize))
	s.send(200)
	ends := s.awaitSaved()
	successor.terminate()
	t.Logf("%d blobs", len(s.wantArchivedOnce(ends)))

	u.mu.Lock()
	defer u.mu.Unlock()
	for _, blob := range []string{unanswered, orphan} {
		if n := u.counts[blob]; n != 1 {
			t.Errorf("%s was uploaded %d times; want once, and its events passed over when they came again", blob, n)
		}
	}
}

func TestARollingDeployOfTheArchiverRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := newExampleSite(t, "archiver", 4, rollBySize, "-roll-interval=1h")
	u := s.watchUploads()
	blobs := s.wantArchivedOnce(s.deploy())

	u.mu.Lock()
	defer u.mu.Unlock()
	short := 0
	for blob, events := range blobs {
		if n := u.counts[blob]; n != 1 {
			t.Errorf("%s was uploaded %d times; want once", blob, n)
		}
		if events < blobEvents {
			short++
		}
	}
	// Only the end of a tenure flushes a blob that is not full.
	if t.Logf("%d blobs, of which %d were flushed as a tenure ended", len(blobs), short); short == 0 {
		t.Error("no tenure flushed what its sink had as it ended")
	}
}

func TestTheArchiverWritesAFileOfTwiceTheMemoryBudget(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the peak memory is read from /proc")
	}
	t.Parallel()
	const events, bodySize, fileSize = 10_000, 20_000, 200_000_000
	s := newExampleSite(t, "archiver", 1, fmt.Sprint("-roll-bytes=", fileSize), "-roll-interval=1h")
	body := bytes.Repeat([]byte("0123456789"), bodySize/10) // compresses to within the emulator's limit for a blob
	for range events {
		testrig.Check(t, s.emulator.Append("0", body))
	}
	archiver := s.start("archiver")
	s.awaitSaved()
	// The child's rusage would include this process's memory at the fork.
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", archiver.cmd.Process.Pid))
	testrig.Check(t, err)
	kibibytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))
	testrig.Check(t, err)
	archiver.terminate()

	lines, intact, size, end := 0, 0, 0, fmt.Appendf(nil, `"text":"%s"}`, body)
	stored := s.readArchive(func(_ string, line []byte) {
		if bytes.HasPrefix(line, fmt.Appendf(nil, `{"sequence":%d,`, lines)) && bytes.HasSuffix(line, end) {
			intact++
		}
		lines, size = lines+1, size+len(line)+1
	})
	peak := kibibytes << 10
	t.Logf("%d bytes of lines, stored as %v, at a peak memory of %d bytes", size, stored, peak)
	days := map[string]bool{} // a blob also ends at midnight
	for blob := range stored {
		days[path.Dir(blob)] = true
	}
	if len(stored) != len(days) || lines != events || intact != events || size < fileSize {
		t.Errorf("%d blobs have %d events, %d of them intact; want one blob of %d events and over %d bytes", len(stored), lines, intact, events, fileSize)
	}
	if peak > fileSize/2 {
		t.Errorf("the peak memory is over half the file's %d bytes", fileSize)
	}
}
