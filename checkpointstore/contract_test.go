package checkpointstore_test

import (
	"os"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/checkpointstore/storetest"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestMain(m *testing.M) { os.Exit(testrig.Main(m)) }

func newBlob(t *testing.T, client *container.Client) *checkpointstore.Blob {
	t.Helper()
	store, err := checkpointstore.NewBlob(client, nil)
	testrig.Check(t, err)
	return store
}

func runOnAccount(t *testing.T, connectionString string) {
	storetest.Run(t, func(t *testing.T) checkpointstore.Store {
		client := testrig.ContainerClient(t, connectionString, testrig.ContainerName())
		testrig.CreateContainer(t, client)
		return newBlob(t, client)
	})
}

func TestMemoryKeepsTheContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(*testing.T) checkpointstore.Store { return checkpointstore.NewMemory() })
}

func TestBlobKeepsTheContractOnTheEmulator(t *testing.T) {
	t.Parallel()
	runOnAccount(t, emulator.StartForTest(t, nil).StorageConnectionString())
}

func TestBlobKeepsTheContractWithOneEntryAPage(t *testing.T) {
	t.Parallel()
	runOnAccount(t, emulator.StartForTest(t, &emulator.Options{BlobPageSize: 1}).StorageConnectionString())
}

func TestBlobKeepsTheContractOnAzurite(t *testing.T) {
	t.Parallel()
	runOnAccount(t, testrig.StorageConnectionString(testrig.Azurite(t)))
}
