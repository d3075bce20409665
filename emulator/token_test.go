package emulator_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

const (
	namespaceURI = "sb://127.0.0.1/"
	hubURI       = namespaceURI + "events"
)

func sign(t testing.TB, e *emulator.Emulator, resource string, expires time.Time) string {
	t.Helper()
	name, key := sharedKey(t, e)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(fmt.Appendf(nil, "%s\n%d", url.QueryEscape(resource), expires.Unix()))
	return fmt.Sprintf("SharedAccessSignature sr=%s&sig=%s&se=%d&skn=%s",
		url.QueryEscape(resource), url.QueryEscape(base64.StdEncoding.EncodeToString(mac.Sum(nil))), expires.Unix(), name)
}

func jwt(expires time.Time) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, expires.Unix())) + ".c2ln"
}

func TestASignatureMustCoverItsAudienceAndTheAudienceTheLink(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	link := readAddress("$Default", "1")
	for _, c := range []struct {
		signed, audience string
		status           int32
		attaches         bool
	}{
		{namespaceURI, namespaceURI, 202, true},
		{namespaceURI, hubURI, 202, true},
		{"127.0.0.1/EVENTS/", "amqps://" + e.Namespace() + "/" + link, 202, true},
		{hubURI, hubURI + "/consumergroups/%24default", 202, true},
		{hubURI, hubURI + "/ConsumerGroups/$Def", 202, false},
		{hubURI, namespaceURI + readAddress("$Default", "0"), 202, false},
		{hubURI, hubURI + "/$management", 202, false},
		{hubURI, namespaceURI, 401, false},
		{namespaceURI + "even", hubURI, 401, false},
		{namespaceURI + link, hubURI, 401, false},
		{"sb://other.test/events", hubURI, 401, false},
		{"sb://other.test/events", "sb://other.test/events", 401, false},
		{"", hubURI, 401, false},
		{namespaceURI, link, 401, false},
	} {
		t.Run(c.signed+" for "+c.audience, func(t *testing.T) {
			session := anonymousSession(t, e)
			token := sign(t, e, c.signed, time.Now().Add(time.Hour))
			equal(t, "status", openNode(t, session, "$cbs").putToken(c.audience, token), c.status)
			if _, err := session.NewReceiver(bounded(t), link, nil); c.attaches {
				check(t, err)
			} else {
				wantCondition(t, err, amqp.ErrCondUnauthorizedAccess)
			}
		})
	}
}

func TestARequestForPropertiesNeedsALiveTokenThatCoversTheHub(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	management := openNode(t, anonymousSession(t, e), "events/$management")
	past, future := time.Now().Add(-time.Second), time.Now().Add(time.Hour)
	for token, want := range map[string]int32{
		sign(t, e, namespaceURI, future):          200,
		sign(t, e, hubURI, future):                200,
		jwt(future):                               200,
		sign(t, e, hubURI+"/$management", future): 401,
		sign(t, e, hubURI+"2", future):            401,
		sign(t, e, "sb://other.test", future):     401,
		sign(t, e, hubURI, past):                  401,
		jwt(past):                                 401,
	} {
		equal(t, token, management.readHub(token), want)
	}
}

func TestThePythonSDKsFormsOfATokenWork(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	session := anonymousSession(t, e)
	management, token := openNode(t, session, "$management"), []byte(sign(t, e, hubURI, time.Now().Add(time.Hour)))
	equal(t, "bytes", management.readHub(token), 200)
	equal(t, "a list", management.readHub([]any{token, 0}), 401)
	request := tokenRequest(hubURI, "")
	request.Value = token
	equal(t, "put-token", openNode(t, session, "$cbs").ask(request), 202)
	equal(t, "a list after put-token", management.readHub([]any{token, 0}), 200)
}

func TestAnExpiredTokenIsRefusedHoweverItsExpiryIsGiven(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	cbs := openNode(t, anonymousSession(t, e), "$cbs")
	for at, want := range map[time.Time]int32{time.Now().Add(-time.Second): 401, time.Now().Add(time.Hour): 202} {
		for _, c := range []struct {
			token      string
			expiration any
		}{
			{"opaque", strconv.FormatInt(at.Unix(), 10)},
			{"opaque", at.Unix()},
			{"opaque", at},
			// A token's own expiry overrides what the client says.
			{jwt(at), nil},
			{jwt(at), time.Now().Add(time.Hour)},
			{sign(t, e, hubURI, at), "0"},
		} {
			request := tokenRequest(hubURI, c.token)
			request.ApplicationProperties["expiration"] = c.expiration
			equal(t, fmt.Sprint(c), cbs.ask(request), want)
		}
	}
}

func TestLinksEndWithTheirTokensUnlessThoseAreRenewed(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	session := anonymousSession(t, e)
	cbs := openNode(t, session, "$cbs")
	soon := time.Now().Add(4 * time.Second).Truncate(time.Second)
	put := func(address string, expires time.Time) {
		equal(t, "status", cbs.putToken(namespaceURI+address, sign(t, e, hubURI, expires)), 202)
	}
	// The others' tokens end a second before that of the link which the test waits for.
	put(readAddress("$Default", "0"), soon.Add(time.Second))
	put(readAddress("$Default", "1"), soon)
	put("events/Partitions/2", soon)
	lapsed, renewed := attach(t, session, "0"), attach(t, session, "1")
	sender, err := session.NewSender(bounded(t), "events/Partitions/2", nil)
	check(t, err)
	put(readAddress("$Default", "1"), soon.Add(time.Hour))

	wantDetached(t, lapsed, amqp.ErrCondUnauthorizedAccess)
	equal(t, "detached early", time.Now().Before(soon.Add(time.Second)), false)
	eventually(t, "the sender is detached", func() bool {
		err = sender.Send(bounded(t), amqp.NewMessage([]byte("too late")), nil)
		return err != nil
	})
	wantCondition(t, err, amqp.ErrCondUnauthorizedAccess)
	_, err = session.NewReceiver(bounded(t), readAddress("$Default", "0"), nil)
	wantCondition(t, err, amqp.ErrCondUnauthorizedAccess)
	check(t, e.Append("1", []byte("still read")))
	equal(t, "the renewed link's event", nextBody(t, renewed), "still read")
	equal(t, "links", len(e.Links()), 1)
}

func TestEachKeyHasItsOwnRights(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	check(t, e.Append("0", []byte("event")))
	const microsofts = ";SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE;UseDevelopmentEmulator=true;"
	for connectionString, may := range map[string]struct{ send, listen bool }{
		e.SendConnectionString():                      {send: true},
		e.ListenConnectionString():                    {listen: true},
		"Endpoint=sb://" + e.Namespace() + microsofts: {true, true},
		strings.Replace(e.SendConnectionString(), "SendOnly", "RootManageSharedAccessKey", 1): {},
	} {
		allowed := func(err error) bool {
			if text := fmt.Sprint(err); strings.Contains(text, "amqp:unauthorized-access") || strings.Contains(text, "status code 401") {
				return false
			}
			check(t, err)
			return true
		}
		producer := newProducerOf(t, connectionString, "events")
		_, err := producer.GetEventHubProperties(bounded(t), nil)
		equal(t, "properties with "+connectionString, allowed(err), may.send || may.listen)
		_, err = producer.NewEventDataBatch(bounded(t), nil)
		equal(t, "sending with "+connectionString, allowed(err), may.send)
		_, err = openPartition(t, newConsumerOf(t, connectionString, "events", "$Default"), "0", earliest).ReceiveEvents(bounded(t), 1, nil)
		equal(t, "receiving with "+connectionString, allowed(err), may.listen)
	}
}

func TestSigningInWithAKeyGivesOnlyItsRights(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	key, err := azeventhubs.ParseConnectionString(e.ListenConnectionString())
	check(t, err)
	session := newSession(t, dialWith(t, e, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(*key.SharedAccessKeyName, *key.SharedAccessKey)}))
	attach(t, session, "0")
	_, err = session.NewSender(bounded(t), "events", nil)
	wantError(t, err, "amqp:unauthorized-access", "'Send' claim")
}

func TestOnePairOfCBSLinksTakesOverlappingRequests(t *testing.T) {
	cbs := openNode(t, anonymousSession(t, emulator.StartForTest(t, nil)), "$cbs")
	want, got := map[string]int32{}, map[string]int32{}
	for i := range 60 {
		id, audience := strconv.Itoa(i), hubURI
		if want[id] = 202; i%3 == 0 {
			want[id], audience = 404, namespaceURI+"missing"
		}
		request := tokenRequest(audience, "token")
		request.Properties = &amqp.MessageProperties{MessageID: id}
		_, err := cbs.requests.SendWithReceipt(bounded(t), request, nil)
		check(t, err)
	}
	for range want {
		reply, err := cbs.replies.Receive(bounded(t), nil)
		check(t, err)
		got[reply.Properties.CorrelationID.(string)] = reply.ApplicationProperties["status-code"].(int32)
	}
	equal(t, "statuses by id", got, want)
}
