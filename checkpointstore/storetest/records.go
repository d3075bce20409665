package storetest

import (
	"context"
	"errors"
	"time"
)

// name has the characters that a processor's names have.
const name = "example.test:5671/orders/$Default/checkpoint/0"

func missingRecord(s subject) {
	s.wantMissing(name)
	if folders, err := s.store.Folders(s.ctx, ""); err != nil || len(folders) > 0 {
		s.Errorf("Folders of an empty store = %q, %v", folders, err)
	}
}

func sameRecord(s subject) {
	want := metadata{"offset": "4096", "sequencenumber": "12"}
	record := s.write(name, want, "")
	if record.Name != name || !sameMetadata(record.Metadata, want) {
		s.Errorf("Put = %+v; want the name %q and the metadata %v", record, name, want)
	}
	s.wantStored(record)
}

func createOnce(s subject) {
	first := s.write(name, metadata{"ownerid": "a"}, "")
	if _, written := s.put(name, metadata{"ownerid": "b"}, ""); written {
		s.Error("Put with no ETag reported a write over an existing record")
	}
	s.wantStored(first)
}

func replaceMetadata(s subject) {
	record := s.write(name, metadata{"ownerid": "a", "epoch": "7"}, "")
	for _, want := range []metadata{{"ownerid": "b"}, {"ownerid": "", "epoch": "8"}, nil} {
		record = s.write(name, want, record.ETag)
		if !sameMetadata(record.Metadata, want) {
			s.Errorf("Put(%v) returned %v", want, record.Metadata)
		}
		s.wantStored(record)
	}
}

func staleUpdate(s subject) {
	stale := s.write(name, metadata{"n": "1"}, "")
	current := s.write(name, metadata{"n": "2"}, stale.ETag)
	if _, written := s.put(name, metadata{"n": "3"}, stale.ETag); written {
		s.Error("Put with a stale ETag reported a write")
	}
	s.wantStored(current)
}

func updateMissing(s subject) {
	record := s.write(name, metadata{"n": "1"}, "")
	s.delete(record.ETag)
	if _, written := s.put(name, metadata{"n": "2"}, record.ETag); written {
		s.Error("Put with an ETag reported a write to a deleted record")
	}
	s.wantMissing(name)
}

// freshETags writes the same content throughout: a heartbeat must defeat an
// expulsion even if it changes nothing, and a recreated record is another record.
func freshETags(s subject) {
	seen := map[string]bool{}
	for range 2 {
		etag := ""
		for range 3 {
			if etag = s.write(name, metadata{"n": "1"}, etag).ETag; seen[etag] {
				s.Fatalf("two writes gave the ETag %q", etag)
			}
			seen[etag] = true
		}
		if !s.delete(etag) {
			s.Fatal("Delete with the current ETag reported false")
		}
	}
}

func conditionalDelete(s subject) {
	stale := s.write(name, metadata{"n": "1"}, "")
	current := s.write(name, metadata{"n": "2"}, stale.ETag)
	if s.delete(stale.ETag) {
		s.Error("Delete with a stale ETag reported true")
	}
	if deleted, err := s.store.Delete(s.ctx, name, ""); deleted || err == nil {
		s.Errorf("Delete with no ETag = %t, %v; want an error", deleted, err)
	}
	s.wantStored(current)

	if !s.delete(current.ETag) {
		s.Error("Delete with the current ETag reported false")
	}
	s.wantMissing(name)
	if s.delete(current.ETag) {
		s.Error("Delete of a missing record reported true")
	}
}

func keysAndValues(s subject) {
	record := s.write(name, metadata{"OwnerID": "Worker-A.1", "offset": "2:-1:-1", "note": `a <b> & "c"=d`}, "")
	if want := (metadata{"ownerid": "Worker-A.1", "offset": "2:-1:-1", "note": `a <b> & "c"=d`}); !sameMetadata(record.Metadata, want) {
		s.Errorf("Put returned %v; want %v", record.Metadata, want)
	}
	s.wantStored(record)
}

func caseSensitiveNames(s subject) {
	upper := s.write("hub/$Default/0", metadata{"n": "1"}, "")
	s.wantMissing("hub/$default/0")
	lower := s.write("hub/$default/0", metadata{"n": "2"}, "")
	s.wantStored(upper)
	s.wantStored(lower)
}

func noAliasing(s subject) {
	given := metadata{"n": "1"}
	record := s.write(name, given, "")
	read, _ := s.get(name)
	held := []metadata{given, record.Metadata, read.Metadata}
	for _, listed := range s.list("").Records {
		held = append(held, listed.Metadata)
	}
	for _, m := range held {
		clear(m)
	}
	record.Metadata = metadata{"n": "1"}
	s.wantStored(record)
}

// storeClock checks what expiry rests on: a listing's time less a record's is the
// record's age, and a write makes it young again. The test's own clock only
// bounds the wait.
func storeClock(s subject) {
	const grain = time.Second
	record := s.write(name, nil, "")
	if record.Modified.IsZero() {
		s.Fatal("Put gave no time")
	}
	now := s.list("").Time
	if now.Before(record.Modified.Add(-grain)) {
		s.Fatalf("a listing at %s shows a record written at %s", now, record.Modified)
	}
	for deadline := time.Now().Add(time.Minute); !now.Truncate(grain).After(record.Modified); now = s.list("").Time {
		if time.Now().After(deadline) {
			s.Fatalf("the time of listings stays at %s", now)
		}
		time.Sleep(grain / 10)
	}
	s.wantStored(record)
	if renewed := s.write(name, nil, record.ETag); !renewed.Modified.After(record.Modified) {
		s.Errorf("a write after %s left the record's time at %s", now, renewed.Modified)
	}
}

func endedContext(s subject) {
	record := s.write(name, metadata{"n": "1"}, "")
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()
	errs := map[string]error{}
	_, errs["List"] = s.store.List(ctx, "")
	_, errs["Folders"] = s.store.Folders(ctx, "")
	_, _, errs["Get"] = s.store.Get(ctx, name)
	_, _, errs["a Put that creates"] = s.store.Put(ctx, "other", nil, "")
	_, _, errs["a Put that updates"] = s.store.Put(ctx, name, nil, record.ETag)
	_, errs["Delete"] = s.store.Delete(ctx, name, record.ETag)
	for call, err := range errs {
		if !errors.Is(err, context.Canceled) {
			s.Errorf("%s returned %v; want an error that matches context.Canceled", call, err)
		}
	}
	s.wantStored(record)
	s.wantMissing("other")
}
