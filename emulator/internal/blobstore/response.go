package blobstore

import (
	"bytes"
	"crypto/rand"
	"encoding/xml"
	"maps"
	"net/http"
	"strconv"
	"time"
)

var (
	errNoContainer     = &failure{http.StatusNotFound, "ContainerNotFound", "The specified container does not exist."}
	errContainerExists = &failure{http.StatusConflict, "ContainerAlreadyExists", "The specified container already exists."}
	errNoBlob          = &failure{http.StatusNotFound, "BlobNotFound", "The specified blob does not exist."}
	errBlobExists      = &failure{http.StatusConflict, "BlobAlreadyExists", "The specified blob already exists."}
	errCondition       = &failure{http.StatusPreconditionFailed, "ConditionNotMet", "A condition in the request's headers is not met."}
	errNotModified     = &failure{http.StatusNotModified, "ConditionNotMet", "The blob has not been modified."}
	errRange           = &failure{http.StatusRequestedRangeNotSatisfiable, "InvalidRange", "The range is not valid for the size of the blob."}
	errName            = &failure{http.StatusBadRequest, "InvalidResourceName", "The name of the container or blob is not valid."}
	errAccount         = &failure{http.StatusBadRequest, "InvalidUri", "The path does not start with the name of the account."}
	errQuery           = &failure{http.StatusBadRequest, "InvalidQueryParameterValue", "The marker or maxresults is not valid."}
	errMetadata        = &failure{http.StatusBadRequest, "InvalidMetadata", "A metadata key is repeated or is not an identifier."}
	errMetadataSize    = &failure{http.StatusBadRequest, "MetadataTooLarge", "The metadata exceeds 8 KiB."}
	errBlobType        = &failure{http.StatusBadRequest, "InvalidHeaderValue", "The header x-ms-blob-type must be BlockBlob."}
	errUnsupported     = &failure{http.StatusBadRequest, "UnsupportedQueryParameter", "The emulator does not support this operation."}
	errBodySize        = &failure{http.StatusRequestEntityTooLarge, "RequestBodyTooLarge", "The emulator stores blobs of up to 4 MiB."}
	errAnonymous       = &failure{http.StatusUnauthorized, "NoAuthenticationInformation", "The request needs a shared key or a bearer token."}
	errBadToken        = &failure{http.StatusUnauthorized, "InvalidAuthenticationInfo", "The bearer token is not accepted."}
	errBadSignature    = &failure{http.StatusForbidden, "AuthenticationFailed", "The signature does not match the account's key."}
)

// failure is an error reply.
type failure struct {
	status        int
	code, message string
}

func (f *failure) Error() string { return f.code + ": " + f.message }

func (f *failure) response() response {
	body := bytes.NewBufferString(xml.Header + "<Error>")
	writeElement(body, "Code", f.code)
	writeElement(body, "Message", f.message)
	body.WriteString("</Error>")
	return response{f.status, http.Header{"x-ms-error-code": {f.code}, "Content-Type": {"application/xml"}}, body.Bytes()}
}

// response is a reply that has not been written yet, and so can still be lost.
type response struct {
	status int
	header http.Header
	body   []byte
}

func (reply response) write(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	maps.Copy(header, reply.header)
	header.Set("Date", httpTime(time.Now()))
	header.Set("Content-Length", strconv.Itoa(len(reply.body)))
	header.Set("x-ms-request-id", rand.Text())
	for _, echoed := range []string{"x-ms-version", "x-ms-client-request-id"} {
		if value := r.Header.Get(echoed); value != "" {
			header.Set(echoed, value)
		}
	}
	w.WriteHeader(reply.status)
	_, _ = w.Write(reply.body) // net/http leaves it out where HEAD or the status forbids one
}

func httpTime(t time.Time) string { return t.UTC().Format(http.TimeFormat) }

func writeElement(b *bytes.Buffer, name, text string) {
	b.WriteString("<" + name + ">")
	writeText(b, text)
	b.WriteString("</" + name + ">")
}

func writeText(b *bytes.Buffer, text string) {
	_ = xml.EscapeText(b, []byte(text)) // a bytes.Buffer does not fail
}
