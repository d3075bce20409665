package storetest

import (
	"slices"
	"strconv"
	"strings"
)

// tree is out of order, and has names that share a beginning but no folder.
// "a.b" sorts after "a", although "a.b/" sorts before "a/".
var tree = []string{"b/x/1", "a/x/2", "a/x/10", "a/y/z/0", "ab/0", "a/x/1", "a.b/0", "A/x/0", "a/leaf", "top"}

func plant(s subject) {
	for _, name := range tree {
		s.write(name, metadata{"name": name}, "")
	}
}

func listPrefix(s subject) {
	plant(s)
	for _, prefix := range []string{"", "a", "a/", "a/x/1", "A/", "c/"} {
		want := slices.DeleteFunc(slices.Sorted(slices.Values(tree)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
		listing := s.list(prefix)
		var got []string
		for _, record := range listing.Records {
			got = append(got, record.Name)
			if record.Metadata["name"] != record.Name {
				s.Errorf("List(%q) gave %q the metadata %v", prefix, record.Name, record.Metadata)
			}
		}
		if !slices.Equal(got, want) {
			s.Errorf("List(%q) = %q; want %q", prefix, got, want)
		}
		if listing.Time.IsZero() {
			s.Errorf("List(%q) has no time", prefix)
		}
	}
}

func folders(s subject) {
	plant(s)
	for prefix, want := range map[string][]string{
		"":     {"A", "a", "a.b", "ab", "b"},
		"a/":   {"x", "y"},
		"a/y/": {"z"},
		"a/x/": nil,
		"c/":   nil,
	} {
		if got, err := s.store.Folders(s.ctx, prefix); err != nil || !slices.Equal(got, want) {
			s.Errorf("Folders(%q) = %q, %v; want %q", prefix, got, err, want)
		}
	}
}

// literalPrefix has the characters that SQL's LIKE, globs and regular expressions
// take for patterns. A hub's or a group's name may hold an underscore or a period.
func literalPrefix(s subject) {
	parents := []string{"a_c", "a%c", "a.c", "a*c", "a?c", "a[b]c", "abc"}
	for i, parent := range parents {
		s.write(parent+"/"+strconv.Itoa(i)+"/0", nil, "")
	}
	for i, parent := range parents {
		prefix, folder := parent+"/", strconv.Itoa(i)
		if got := s.list(prefix).Records; len(got) != 1 || got[0].Name != prefix+folder+"/0" {
			s.Errorf("List(%q) = %+v; want only the record with that prefix", prefix, got)
		}
		if got, err := s.store.Folders(s.ctx, prefix); err != nil || !slices.Equal(got, []string{folder}) {
			s.Errorf("Folders(%q) = %q, %v; want only %q", prefix, got, err, folder)
		}
	}
}
