package loadbalancer

import (
	"cmp"
	"slices"
)

// share is what one instance owns and what it should own.
type share struct {
	Instance
	owned    []Partition
	eligible bool
	quota    int
}

func (s *share) lack() int    { return max(0, s.quota-len(s.owned)) }
func (s *share) surplus() int { return max(0, len(s.owned)-s.quota) }

// spare is highest for the share that can best do without a partition that it lacks.
func (s *share) spare() int { return min(s.lack(), 1) * s.quota }

// divide returns every instance's share, in order of id.
func divide(view View) []*share {
	shares := make([]*share, len(view.Instances))
	byID := make(map[string]*share, len(shares))
	healthy := false
	for i, instance := range view.Instances {
		shares[i] = &share{Instance: instance}
		byID[instance.ID] = shares[i]
		healthy = healthy || instance.State != Leaving && instance.State != Impaired
	}
	slices.SortFunc(shares, func(a, b *share) int { return cmp.Compare(a.ID, b.ID) })
	for _, p := range view.Partitions {
		if s := byID[p.Owner]; s != nil {
			s.owned = append(s.owned, p)
		}
	}

	var eligible []*share
	for _, s := range shares {
		if s.eligible = s.State != Leaving && (s.State != Impaired || !healthy); s.eligible {
			eligible = append(eligible, s)
		}
	}
	if len(eligible) == 0 {
		return shares
	}
	base, extras := len(view.Partitions)/len(eligible), len(view.Partitions)%len(eligible)
	slices.SortStableFunc(eligible, func(a, b *share) int { return cmp.Compare(a.rank(base), b.rank(base)) })
	for i, s := range eligible {
		s.quota = base
		if i < extras {
			s.quota++
		}
	}
	for _, p := range view.Partitions {
		if p.Owner == Suspended {
			// The quotas add up to all partitions, so one is always short.
			slices.MaxFunc(eligible, func(a, b *share) int { return cmp.Compare(a.spare(), b.spare()) }).quota--
		}
	}
	return shares
}

// rank orders the instances for the partitions that do not divide evenly. Those
// that already own an extra keep it, which saves a move. Moving towards the
// quotas never changes who gets one, so nothing moves twice. A foreign owner is
// the first to keep an extra, since taking it repeats events, and the last to be
// offered one, since it may not come for it.
func (s *share) rank(base int) int {
	above, foreign := len(s.owned) > base, s.State == Foreign
	switch {
	case above && foreign:
		return 0
	case above:
		return 1
	case !foreign:
		return 2
	}
	return 3
}
