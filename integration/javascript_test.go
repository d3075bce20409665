package integration

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestTheJavaScriptSDKPassesTheEmulatorsChecksWithTheRightsThatItHas(t *testing.T) {
	t.Parallel()
	dir := testrig.NodeDir(t)
	plain := func() *emulator.Emulator { return emulator.StartForTest(t, &emulator.Options{Partitions: 2}) }
	keys, swapped := plain(), plain()
	tokens := emulator.StartForTest(t, &emulator.Options{Partitions: 2, TLS: true})
	certificate := filepath.Join(t.TempDir(), "emulator.pem")
	testrig.Check(t, os.WriteFile(certificate, tokens.CertificatePEM(), 0o600))

	const works = "send: done\npartitions: 0,1\nreceive: from JavaScript\n"
	for name, c := range map[string]struct{ sender, reader, want string }{
		"the right keys":     {keys.SendConnectionString(), keys.ListenConnectionString(), works},
		"a token credential": {tokens.Namespace(), tokens.Namespace(), works},
		"each other's keys": {
			swapped.ListenConnectionString(), swapped.SendConnectionString(),
			"send: UnauthorizedError\npartitions: 0,1\nreceive: UnauthorizedError\n",
		},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		cmd := exec.CommandContext(ctx, "node", "roundtrip.cjs", c.sender, c.reader)
		var log strings.Builder
		cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "NODE_EXTRA_CA_CERTS="+certificate), &log
		output, err := cmd.Output()
		cancel()
		if err != nil || string(output) != c.want {
			t.Errorf("with %s: %v\n%swant:\n%s%s", name, err, output, c.want, &log)
		}
	}
}
