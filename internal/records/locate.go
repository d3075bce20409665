package records

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
)

// SpellingError says that a group has state under more than one spelling.
type SpellingError struct{ Paths []string }

func (e *SpellingError) Error() string {
	return fmt.Sprintf("the consumer group has state under several spellings, %q: choose one with Options.GroupPath (--group-path)", e.Paths)
}

// Locate finds how "namespace/hub/group" is spelled in the store. Some SDKs
// lower-case it and some do not, so the spelling that already has state wins. A
// new group is lower-cased. Each store call gets the timeout.
func Locate(ctx context.Context, store checkpointstore.Store, path string, timeout time.Duration) (string, error) {
	folders := func(prefix string) ([]string, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return store.Folders(ctx, prefix)
	}
	prefixes := []string{""}
	for part := range strings.SplitSeq(path, "/") {
		var deeper []string
		for _, prefix := range prefixes {
			names, err := folders(prefix)
			if err != nil {
				return "", err
			}
			for _, name := range names {
				if strings.EqualFold(name, part) {
					deeper = append(deeper, prefix+name+"/")
				}
			}
		}
		prefixes = deeper
	}
	var found []string
	for _, prefix := range prefixes {
		names, err := folders(prefix)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(names, func(name string) bool {
			return name == memberFolder || name == ownershipFolder || name == checkpointFolder || name == suspensionFolder
		}) {
			found = append(found, strings.TrimSuffix(prefix, "/"))
		}
	}
	switch len(found) {
	case 0:
		return strings.ToLower(path), nil
	case 1:
		return found[0], nil
	}
	return "", &SpellingError{Paths: found}
}

// CheckSpelling cleans a spelling of path that the user chose, and refuses one
// that differs from it in more than letter case.
func CheckSpelling(chosen, path string) (string, error) {
	chosen = strings.Trim(chosen, "/")
	if !strings.EqualFold(chosen, path) {
		return "", fmt.Errorf("the group path %q must be %q, in any letter case", chosen, path)
	}
	return chosen, nil
}
