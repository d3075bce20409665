package eventjson

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"pgregory.net/rapid"
)

func TestKeysThatAreNotUTF8StayApart(t *testing.T) {
	event := &azeventhubs.ReceivedEventData{PartitionKey: new("k\xFF"), Offset: "8", SequenceNumber: 1}
	event.Properties = map[string]any{"\xFE": 1, "\xFF": "\xC0"}
	const want = `{"partition":"0","sequence":1,"offset":"8","key":"k\\xff","properties":{"\\xfe":1,"\\xff":"\\xc0"},` +
		`"types":{"key":["not_utf8","a/8="],"properties":["map",{"\\xff":["not_utf8","wA=="]},` +
		`{"\\xfe":["\\xfe",["not_utf8","/g=="]],"\\xff":["\\xff",["not_utf8","/w=="]]}]},"body":""}` + "\n"
	if got := string(Append(nil, "0", event)); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func FuzzALineIsJSONThatGivesBackTheBody(f *testing.F) {
	f.Add([]byte("a\"\\\r\n\t\x7f\u0085\u2028\uFFFD😀"), "\x00", 1e21)
	f.Add([]byte{0xED, 0xA0, 0x80}, "\xFF", -0.5)
	f.Fuzz(func(t *testing.T, body []byte, key string, number float64) {
		event := &azeventhubs.ReceivedEventData{PartitionKey: &key}
		event.Body, event.Properties = body, map[string]any{key: number}
		line := strings.TrimSuffix(string(Append(nil, "0", event)), "\n")
		var got struct {
			Body   string
			Base64 []byte `json:"body_base64"`
		}
		err := json.Unmarshal([]byte(line), &got)
		if err != nil || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || got.Body+string(got.Base64) != string(body) {
			t.Errorf("%q became %s (%v)", body, line, err)
		}
	})
}

func TestATimeIsWrittenAsPackageTimeWritesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		at := time.Unix(rapid.Int64Range(-7e10, 3e11).Draw(t, "seconds"), rapid.Int64Range(0, 1999).Draw(t, "half milliseconds")*5e5)
		if got, want := string(appendTime(nil, at)), `"`+at.UTC().Format(time.RFC3339Nano)+`"`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestAByteIsWrittenTheSameWhereverItStandsInAWord(t *testing.T) {
	const around = "~ !#[]abcdefghij"
	for c := range 256 {
		alone := string(appendString(nil, []byte{byte(c)}))
		for i := range len(around) {
			want := `"` + around[:i] + alone[1:len(alone)-1] + around[i:] + `"`
			if got := string(appendString(nil, around[:i]+string([]byte{byte(c)})+around[i:])); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
}
