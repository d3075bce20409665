package integration

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

type metadata = map[string]string

// newMixedCaseSite has names that the SDKs spell in two ways, and ten events a partition.
func newMixedCaseSite(t *testing.T, partitions int) *site {
	t.Helper()
	s := newSite(t, emulator.Options{Hub: "Orders", ConsumerGroups: []string{"Billing"}, Partitions: partitions})
	s.hub.ConsumerGroup = "Billing"
	s.send(10)
	return s
}

// leaveCheckpoint writes a checkpoint at event 4, whose offset replaces "OFFSET".
func (s *site) leaveCheckpoint(path, partition string, form metadata) {
	s.t.Helper()
	event, leave, err := s.intrude(partition, 0, 4)
	testrig.Check(s.t, err)
	leave()
	if form = maps.Clone(form); form["offset"] == "OFFSET" {
		form["offset"] = event.Offset
	}
	s.put(path+"/checkpoint/"+partition, form)
}

var wholeCheckpoint = metadata{"offset": "OFFSET", "sequencenumber": "4"}

func TestBatonResumesFromWhatEachOfficialSDKLeaves(t *testing.T) {
	t.Parallel()
	released := metadata{"ownerid": ""}
	for _, sdk := range []struct {
		name        string
		ownership   metadata
		checkpoints []metadata // besides the whole one; each has a partition
	}{
		{"Go", released, []metadata{{"sequencenumber": "4"}, {"offset": "OFFSET"}}},
		{".NET", released, []metadata{
			{"offset": "OFFSET", "sequencenumber": "4", "clientidentifier": "7c9e6679"},
			{"offset": "", "sequencenumber": "4"},
			{"offset": "no offset", "sequencenumber": "4"},
			{"offset": "OFFSET", "sequencenumber": ""},
			{"offset": "OFFSET", "sequencenumber": "-9223372036854775808"},
		}},
		{"Java", nil, []metadata{{"sequencenumber": "4"}, {"offset": "null", "sequencenumber": "4"}}},
		{"Python", released, []metadata{{"offset": "None", "sequencenumber": "4"}, {"offset": "OFFSET", "sequencenumber": "None"}}},
		{"JavaScript", released, nil},
		{"Rust", metadata{"ownerid": "never-released"}, []metadata{{"sequencenumber": "4"}}},
	} {
		for spelling, pathOf := range map[string]func(*site) string{"as typed": (*site).pathAsTyped, "in lower case": (*site).lowerPath} {
			t.Run(sdk.name+" "+spelling, func(t *testing.T) {
				forms := append([]metadata{wholeCheckpoint}, sdk.checkpoints...)
				s := newMixedCaseSite(t, len(forms))
				path, checkpointed := pathOf(s), marks{}
				for i, partition := range s.partitions() {
					s.leaveCheckpoint(path, partition, forms[i])
					s.put(path+"/ownership/"+partition, sdk.ownership)
					checkpointed[partition] = 4
				}

				s.startWorker("baton", fromLatest, func(c *setup) {
					c.Timings.OwnershipRefresh, c.Timings.ForeignExpiry = 500*time.Millisecond, time.Second
				})
				s.finish(checkpointed).wantEachOnce(t)
				s.awaitCheckpoints(s.ends())
				for i, partition := range s.partitions() {
					if first := s.ledger.delivered(partition)[0]; first != 5 {
						t.Errorf("from %v, delivery began at event %d; want 5", forms[i], first)
					}
					if name := s.stored().checkpoints[partition].Name; !strings.HasPrefix(name, path+"/") {
						t.Errorf("progress went to %s, not under %s", name, path)
					}
				}
			})
		}
	}
}

func TestOneBadRecordAffectsOnlyItsPartition(t *testing.T) {
	t.Parallel()
	s := newMixedCaseSite(t, 4)
	path, garbled := s.lowerPath(), metadata{"offset": "1' OR '1", "sequencenumber": "four"}
	s.leaveCheckpoint(path, "0", wholeCheckpoint)
	s.leaveCheckpoint(path, "1", garbled)
	s.leaveCheckpoint(path, "2", metadata{"offset": "OFFSET", "sequencenumber": "four"})
	s.leaveCheckpoint(path, "3", wholeCheckpoint)
	s.put(path+"/ownership/3", metadata{"epoch": "soon"})

	w := s.startWorker("baton")
	w.awaitPartition("1", "failed on its checkpoint", func(p processor.PartitionStatus) bool {
		return !p.Healthy && errors.Is(p.LastError, partitionclient.ErrBadCheckpoint)
	})
	w.awaitError("1", "baton reset --partition 1")
	ends := s.catchUp("0", "2", "3")
	w.stop()
	s.ledger.count(marks{"0": 4, "2": 4, "3": 4}, ends).wantEachOnce(t)
	if got, kept := s.ledger.delivered("1"), s.stored().checkpoints["1"].Metadata; len(got) > 0 || !maps.Equal(kept, garbled) {
		t.Errorf("the bad partition delivered %v, and its record is now %v", got, kept)
	}
}

// The Go, Java and JavaScript processors keep reading, and checkpointing, until
// their link is taken, whatever the ownership says.
func TestAPartitionIsTakenFromAnOfficialProcessorThatNeverStopsCheckpointing(t *testing.T) {
	t.Parallel()
	s := newMixedCaseSite(t, 1)
	s.leaveCheckpoint(s.lowerPath(), "0", wholeCheckpoint)
	_, _, err := s.intrude("0", 0, 4)
	testrig.Check(t, err)
	s.emulator.InterceptStore(func(call emulator.StoreCall) emulator.StoreFault {
		reading := slices.ContainsFunc(s.emulator.Links(), func(link emulator.Link) bool { return link.Name == "outsider" })
		if reading && strings.HasSuffix(call.Blob, "/checkpoint/0") && call.Metadata["epoch"] != "" {
			// Its next checkpoint always lands just before Baton's write.
			if last, found, _ := s.store.Get(t.Context(), call.Blob); found {
				_, _, _ = s.store.Put(t.Context(), call.Blob, last.Metadata, last.ETag)
			}
		}
		return emulator.StoreFault{}
	})

	s.startWorker("baton")
	s.finish(marks{"0": 4}).wantEachOnce(t)
}

func TestStateUnderTwoSpellingsIsRefusedUntilOneIsChosen(t *testing.T) {
	t.Parallel()
	s := newMixedCaseSite(t, 1)
	s.leaveCheckpoint(s.pathAsTyped(), "0", wholeCheckpoint)
	s.put(s.lowerPath()+"/checkpoint/0", metadata{"sequencenumber": "7"})

	err := testrig.Receive(t, "Run to fail", s.startRun("unsure").ran)
	for _, want := range []string{s.pathAsTyped(), s.lowerPath(), "GroupPath"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Run returned %v; want an error that names %s", err, want)
		}
	}
	for path, next := range map[string]int64{s.pathAsTyped(): 5, s.lowerPath(): 8} {
		w := s.startRun("sure", func(c *setup) { c.GroupPath = path })
		client := w.next()
		client.MarkProcessed(receive(t, client, next))
		testrig.Check(t, w.Close(t.Context()))
	}
}

// KEDA's blobMetadata strategy lower-cases only the group, gets one blob for each
// partition, and fails unless its metadata has a decimal sequencenumber.
func TestKEDAsRuleFindsEveryPartitionsBacklog(t *testing.T) {
	t.Parallel()
	s := newAzuriteSite(t, 2)
	w := s.startWorker("baton")
	s.awaitLinks()
	s.catchUp("0") // partition 1 has no position yet
	w.stop()
	s.send(7)

	for partition, end := range s.ends() {
		name := s.emulator.Namespace() + "/" + s.hub.Name + "/$default/checkpoint/" + partition
		blob, err := s.container.NewBlobClient(name).DownloadStream(t.Context(), nil)
		testrig.Check(t, err)
		testrig.Check(t, blob.Body.Close())
		var text string
		for key, value := range blob.Metadata {
			if strings.EqualFold(key, "sequencenumber") {
				text = *value
			}
		}
		if sequence, err := strconv.ParseInt(text, 10, 64); err != nil || end-sequence != 7 {
			t.Errorf("partition %s ends at %d, and its sequencenumber is %q; want a backlog of 7", partition, end, text)
		}
	}
}
