package emulator_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

type fixedToken string

func (f fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(f), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestOnlyListedTokensWorkOverTLS(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{TLS: true, Tokens: []string{"good"}})
	check(t, e.Append("0", []byte("secret")))
	transport := &http.Transport{TLSClientConfig: e.TLSConfig()}
	defer transport.CloseIdleConnections()
	use := func(token fixedToken) (hubErr, storeErr error) {
		consumer, err := azeventhubs.NewConsumerClient(e.Namespace(), e.HubName(), "$Default", token,
			&azeventhubs.ConsumerClientOptions{TLSConfig: e.TLSConfig(), RetryOptions: noRetries})
		check(t, err)
		closeAtEnd(t, consumer)
		_, hubErr = openPartition(t, consumer, "0", earliest).ReceiveEvents(bounded(t), 1, nil)
		options := &container.ClientOptions{ClientOptions: noBlobRetries}
		options.Transport = &http.Client{Transport: transport}
		store, err := container.NewClient(e.StorageEndpoint()+"/"+e.ContainerName(), token, options)
		check(t, err)
		_, storeErr = store.GetProperties(bounded(t), nil)
		return hubErr, storeErr
	}

	check(t, errors.Join(use("good")))
	hubErr, storeErr := use("bad")
	if denied, ok := errors.AsType[*azeventhubs.Error](hubErr); !ok || denied.Code != azeventhubs.ErrorCodeUnauthorizedAccess {
		t.Errorf("the hub gave %v", hubErr)
	}
	wantStatus(t, storeErr, http.StatusUnauthorized, bloberror.InvalidAuthenticationInfo)
}

func TestTheConnectionStringSelectsTLSWhenItIsOn(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{TLS: true})
	producer, err := azeventhubs.NewProducerClientFromConnectionString(e.ConnectionString(), e.HubName(),
		&azeventhubs.ProducerClientOptions{TLSConfig: e.TLSConfig(), RetryOptions: noRetries})
	check(t, err)
	closeAtEnd(t, producer)
	send(t, producer, toFirstPartition, []byte("x"))
	equal(t, "last sequence", e.LastSequence("0"), 0)
}

func TestAWrongSharedKeyIsRefused(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	name, _ := sharedKey(t, e)
	_, err := amqp.Dial(bounded(t), "amqp://"+e.Namespace(), &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(name, "wrong")})
	wantError(t, err, "SASL PLAIN auth failed")

	store, err := container.NewClientFromConnectionString(strings.Replace(e.StorageConnectionString(), "AccountKey=", "AccountKey=AAAA", 1), e.ContainerName(), nil)
	check(t, err)
	_, err = store.GetProperties(bounded(t), nil)
	wantStatus(t, err, http.StatusForbidden, bloberror.AuthenticationFailed)

	store, err = container.NewClientWithNoCredential(e.StorageEndpoint()+"/"+e.ContainerName(), nil)
	check(t, err)
	_, err = store.GetProperties(bounded(t), nil)
	wantStatus(t, err, http.StatusUnauthorized, bloberror.NoAuthenticationInformation)
}

func TestATokenOpensItsAudienceAndNoOther(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	session := newSession(t, dialWith(t, e, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}))
	requests, err := session.NewSender(bounded(t), "$cbs", nil)
	check(t, err)
	replies, err := session.NewReceiver(bounded(t), "$cbs", nil)
	check(t, err)
	check(t, requests.Send(bounded(t), &amqp.Message{
		Properties:            &amqp.MessageProperties{MessageID: uint64(7)},
		ApplicationProperties: map[string]any{"operation": "put-token", "type": "jwt", "name": "sb://127.0.0.1/events/Partitions/1"},
		Value:                 "any token",
	}, nil))
	reply, err := replies.Receive(bounded(t), nil)
	check(t, err)
	equal(t, "status", reply.ApplicationProperties["status-code"], any(int32(202)))
	equal(t, "correlation id", reply.Properties.CorrelationID, any(uint64(7)))

	_, err = session.NewSender(bounded(t), "events/Partitions/1", nil)
	check(t, err)
	for _, address := range []string{"events", "events/Partitions/10"} {
		_, err = session.NewSender(bounded(t), address, nil)
		wantCondition(t, err, amqp.ErrCondUnauthorizedAccess)
	}
}

func TestAConnectionHasOnePairOfCBSLinksAtATime(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	conn := dial(t, e)
	first, second := newSession(t, conn), newSession(t, conn)
	attachBoth := func(session *amqp.Session) (senderErr, receiverErr error) {
		_, senderErr = session.NewSender(bounded(t), "$cbs", nil)
		_, receiverErr = session.NewReceiver(bounded(t), "$cbs", nil)
		return senderErr, receiverErr
	}
	check(t, errors.Join(attachBoth(first)))
	senderErr, receiverErr := attachBoth(second)
	wantError(t, senderErr, "amqp:not-allowed", "$cbs node has already been opened")
	wantError(t, receiverErr, "amqp:not-allowed", "$cbs node has already been opened")
	check(t, errors.Join(attachBoth(newSession(t, dial(t, e)))))

	check(t, first.Close(bounded(t)))
	check(t, errors.Join(attachBoth(second)))
}

func TestTrustingTheCertificateIsAllThatTheSDKNeeds(t *testing.T) {
	equal(t, "certificate without TLS", emulator.StartForTest(t, nil).CertificatePEM(), nil)
	e := emulator.StartForTest(t, &emulator.Options{TLS: true, BrokerRoundTrip: time.Millisecond})
	roots := x509.NewCertPool()
	equal(t, "certificate parsed", roots.AppendCertsFromPEM(e.CertificatePEM()), true)
	producer, err := azeventhubs.NewProducerClientFromConnectionString(e.ConnectionString(), e.HubName(),
		&azeventhubs.ProducerClientOptions{TLSConfig: &tls.Config{RootCAs: roots}, RetryOptions: noRetries})
	check(t, err)
	closeAtEnd(t, producer)
	send(t, producer, toFirstPartition, []byte("x"))
	equal(t, "last sequence", e.LastSequence("0"), 0)
}
