package clean

import (
	"net/netip"
	"regexp"
)

var hostName = regexp.MustCompile(`^[\pL\pM\pN_.-]+$`)

// IsHost reports whether s has the form of a host's name or an IP address. Anything else may be a
// misplaced secret, which a lookup would send to a name server and quote in its error.
func IsHost(s string) bool {
	if address, err := netip.ParseAddr(s); err == nil {
		return address.Zone() == "" || hostName.MatchString(address.Zone())
	}
	return hostName.MatchString(s)
}
