package testrig

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"github.com/ehbaton/baton/checkpointstore"
)

// The published account that storage emulators share.
const (
	storageAccount = "devstoreaccount1"
	storageKey     = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// azurite is one process. It has one thread, and when it is busy it serves open
// connections before it accepts new ones, so tests that shared it would starve
// each other.
type azurite struct {
	address string
	stop    func()
}

var azurites = struct {
	slots Slots
	sync.Mutex
	idle []azurite
}{slots: make(Slots, 4)}

var listening = regexp.MustCompile(`listens on http://(127\.0\.0\.1:\d+)`)

// Azurite returns the host and port of an Azurite that is the test's alone until
// it ends. It waits for one if all are in use, so a test calls it once. It skips
// the test as [NodeDir] does.
func Azurite(t testing.TB) string {
	t.Helper()
	dir := NodeDir(t)
	azurites.slots.Hold(t)
	a, ok := idleAzurite()
	if !ok {
		var err error
		a, err = startAzurite(dir)
		Check(t, err)
	}
	t.Cleanup(func() {
		azurites.Lock()
		defer azurites.Unlock()
		azurites.idle = append(azurites.idle, a)
	})
	return a.address
}

func idleAzurite() (a azurite, ok bool) {
	azurites.Lock()
	defer azurites.Unlock()
	if ok = len(azurites.idle) > 0; ok {
		a, azurites.idle = azurites.idle[0], azurites.idle[1:]
	}
	return a, ok
}

func stopAzurites() {
	for a, ok := idleAzurite(); ok; a, ok = idleAzurite() {
		a.stop()
	}
}

func startAzurite(dir string) (azurite, error) {
	cmd := exec.Command("node", "--require", "./exit-with-parent.cjs", "--require", "./accept-js-sdk.cjs",
		"node_modules/azurite/dist/src/blob/main.js", "--blobHost", "127.0.0.1", "--blobPort", "0",
		"--disableTelemetry", "--inMemoryPersistence", "--silent")
	cmd.Dir = dir
	if _, err := cmd.StdinPipe(); err != nil {
		return azurite{}, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return azurite{}, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return azurite{}, fmt.Errorf("starting Azurite: %w", err)
	}
	kill := func() { _ = cmd.Process.Kill() }
	stop := func() {
		kill()
		_ = cmd.Wait() // reports the kill
	}
	defer time.AfterFunc(Patience, kill).Stop()

	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return azurite{match[1], stop}, nil
		}
		fmt.Fprintln(&said, lines.Text())
	}
	stop()
	return azurite{}, fmt.Errorf("the Azurite process ended before it listened:\n%s", &said)
}

// StorageConnectionString is for Azurite or the emulator at a host and port,
// which may be a proxy's.
func StorageConnectionString(address string) string {
	return fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=%s;AccountKey=%s;BlobEndpoint=http://%s/%[1]s", storageAccount, storageKey, address)
}

// ContainerName returns a name that no other test or run has.
func ContainerName() string { return "baton-test-" + strings.ToLower(rand.Text()) }

// ContainerClient returns a client that asks for an API version that Azurite serves.
// It makes no request.
func ContainerClient(t testing.TB, connectionString, name string) *container.Client {
	t.Helper()
	client, err := container.NewClientFromConnectionString(connectionString, name, checkpointstore.BlobClientOptions())
	Check(t, err)
	return client
}

// CreateContainer creates the client's container, and deletes it when the test ends.
// It returns the client.
func CreateContainer(t testing.TB, client *container.Client) *container.Client {
	t.Helper()
	_, err := client.Create(t.Context(), nil)
	Check(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		if _, err := client.Delete(ctx, nil); err != nil {
			t.Errorf("the test's container is left behind: %v", err)
		}
	})
	return client
}

// SignedConnectionString holds a signature for a container in Azurite, with rights
// such as "rwl".
func SignedConnectionString(t testing.TB, client *container.Client, rights string, expiry time.Time) string {
	t.Helper()
	key, err := container.NewSharedKeyCredential(storageAccount, storageKey)
	Check(t, err)
	account, name := path.Split(client.URL())
	signature, err := sas.BlobSignatureValues{Version: "2021-12-02", ContainerName: name, Permissions: rights, ExpiryTime: expiry.UTC()}.SignWithSharedKey(key)
	Check(t, err)
	return "BlobEndpoint=" + account + ";SharedAccessSignature=" + signature.Encode()
}
