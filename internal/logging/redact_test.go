package logging

import "testing"

func TestATypedURLIsHiddenButItsOriginAndOtherURLsAreNot(t *testing.T) {
	t.Parallel()
	const hook = "https://hooks.a-long-name.example.test/services/hush?token=hush"
	for _, c := range []struct{ name, arg, message, want string }{
		{"whole", "-post=" + hook, "in -post=" + hook, "in -post=https://REDACTED"},
		{"cut short", hook, `"` + hook[:52] + `" is no time`, `"https://REDACTED" is no time`},
		{"with a user", "http://me:hush@h", `bad "http://me:hush@h"`, `bad "http://REDACTED"`},
		{"pasted in quotes", "'http://h/hush'", `bad "http://h/hush"`, `bad "http://REDACTED"`},
		{"escaped", `http://h/a\hush`, `bad "http://h/a\\hush"`, `bad "http://REDACTED"`},
		{"in JSON", hook, `{"error":"bad \"` + hook + `\""}`, `{"error":"bad \"https://REDACTED\""}`},
		{"its origin", hook, `"https://hooks.a-long-name.example.test"`, `"https://hooks.a-long-name.example.test"`},
		{"only an origin", "http://h:8000", `"http://h:8000"`, `"http://h:8000"`},
		{"another", hook, "see https://example.test/advice", "see https://example.test/advice"},
	} {
		if got := redactor([]string{"consume", c.arg})(c.message); got != c.want {
			t.Errorf("%s: got %s; want %s", c.name, got, c.want)
		}
	}
}
