package settings

import (
	"fmt"
	"strings"
	"testing"
)

// This test makes no request.
func TestAProxyThatCannotBeReadIsRefusedOnlyWhereItApplies(t *testing.T) {
	for _, c := range []struct {
		endpoint, proxy string
		refused         bool
	}{
		{"https://store.invalid/box", "http://u:hunter2/@p", true},
		{"https://store.invalid/box", "http://127.0.0.1:1\r", false},
		{"https://127.0.0.1:1/account/box", "http://u:hunter2/@p", false},
	} {
		env := map[string]string{"HTTPS_PROXY": c.proxy}
		_, err := Storage{Endpoint: c.endpoint + "?sig=a"}.Client(Access{Getenv: func(name string) string { return env[name] }})
		if (err != nil) != c.refused || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
