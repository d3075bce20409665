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
	switch found, err := spellings(ctx, store, "", strings.Split(path, "/"), timeout); {
	case err != nil:
		return "", err
	case len(found) > 1:
		return "", &SpellingError{Paths: found}
	case len(found) == 1:
		return found[0], nil
	}
	return strings.ToLower(path), nil
}

// spellings returns the paths with state that go on from prefix by parts, in any letter case.
func spellings(ctx context.Context, store checkpointstore.Store, prefix string, parts []string, timeout time.Duration) (found []string, err error) {
	listing, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	names, err := store.Folders(listing, prefix)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch {
		case len(parts) == 0 && (name == memberFolder || name == ownershipFolder || name == checkpointFolder || name == suspensionFolder):
			return []string{strings.TrimSuffix(prefix, "/")}, nil
		case len(parts) > 0 && strings.EqualFold(name, parts[0]):
			deeper, err := spellings(ctx, store, prefix+name+"/", parts[1:], timeout)
			if err != nil {
				return nil, err
			}
			found = append(found, deeper...)
		}
	}
	return found, nil
}

// Used reports whether any processor has claimed or checkpointed a partition of the group.
func (g *Group) Used(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	names, err := g.store.Folders(ctx, g.path+"/")
	return slices.Contains(names, ownershipFolder) || slices.Contains(names, checkpointFolder), err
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
