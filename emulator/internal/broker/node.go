package broker

import (
	"errors"
	"net/http"
	"slices"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

// maxReplies bounds the replies that may wait for credit on one link.
const maxReplies = 4096

// node takes requests to $cbs or $management.
type node struct {
	session *session
	kind    addressKind
}

func (n *node) close() {}

func (n *node) accept(_ uint32, payload []byte) *wire.Error {
	request, err := wire.ParseMessage(payload)
	if err != nil {
		return asRejection(err)
	}
	id, replyTo := request.ReplyAddress()
	replies := n.replyQueue(replyTo)
	if replies == nil {
		return wire.Errorf(wire.NotFound, "No link is attached for replies to '%s'.", replyTo)
	}
	if len(replies.waiting) >= maxReplies {
		return wire.Errorf(wire.ResourceLimitExceeded, "%d replies are waiting for credit.", maxReplies)
	}
	if n.kind == kindCBS {
		status, failure := n.session.conn.answerCBS(request)
		replies.add(encodeReply(id, status, nil, failure))
	} else {
		body, failure := n.session.conn.manage(request)
		replies.add(encodeReply(id, http.StatusOK, body, failure))
	}
	return nil
}

// replyQueue prefers the link that the request names. Some clients name none,
// and expect the reply on the same session.
func (n *node) replyQueue(replyTo string) *replyQueue {
	var sibling *replyQueue
	for _, q := range n.session.conn.replyLinks {
		named := replyTo != "" && (q.target == replyTo || q.name == replyTo)
		switch {
		case q.kind != n.kind:
		case named:
			return q
		case q.link.session == n.session:
			sibling = q
		}
	}
	return sibling
}

func asRejection(err error) *wire.Error {
	if rejection, ok := errors.AsType[*wire.Error](err); ok {
		return rejection
	}
	return wire.Errorf(wire.DecodeError, "%v", err)
}

func encodeReply(id wire.Encoded, status int32, body wire.Encoded, failure *wire.Error) []byte {
	description := http.StatusText(int(status))
	var condition []wire.Encoded
	if failure != nil {
		status, description = statusOf(failure.Condition), failure.Description
		condition = []wire.Encoded{wire.String("error-condition"), wire.Symbol(string(failure.Condition))}
	}
	properties := append([]wire.Encoded{
		wire.String("status-code"), wire.Int(status),
		wire.String("status-description"), wire.String(description),
	}, condition...)
	return slices.Concat(
		wire.Composite(wire.TypeProperties, nil, nil, nil, nil, nil, id), // the sixth field is correlation-id
		wire.Described(wire.TypeApplicationProperties, wire.Map(properties...)),
		wire.Described(wire.TypeValue, body),
	)
}

func statusOf(condition wire.Condition) int32 {
	switch condition {
	case wire.UnauthorizedAccess:
		return http.StatusUnauthorized
	case wire.ResourceLimitExceeded:
		return http.StatusForbidden
	case wire.NotFound:
		return http.StatusNotFound
	case wire.NotImplemented:
		return http.StatusNotImplemented
	}
	return http.StatusBadRequest
}

// replyQueue is the source of a link that carries a node's replies.
type replyQueue struct {
	link         *link
	kind         addressKind
	name, target string
	waiting      [][]byte
}

func newReplyQueue(l *link, kind addressKind, peer wire.Attach) *replyQueue {
	q := &replyQueue{link: l, kind: kind, name: peer.Name, target: peer.Target.Address}
	l.session.conn.replyLinks = append(l.session.conn.replyLinks, q)
	return q
}

func (q *replyQueue) add(reply []byte) {
	q.waiting = append(q.waiting, reply)
	q.link.session.conn.buffered += len(reply)
	q.link.wake()
}

func (q *replyQueue) next(head []byte) (_, body []byte, ok bool) {
	if len(q.waiting) == 0 {
		return nil, nil, false
	}
	body, q.waiting[0] = q.waiting[0], nil
	q.waiting = q.waiting[1:]
	q.link.session.conn.buffered -= len(body)
	return head, body, true
}

func (q *replyQueue) close() {
	c := q.link.session.conn
	for _, reply := range q.waiting {
		c.buffered -= len(reply)
	}
	q.waiting = nil
	c.replyLinks = slices.DeleteFunc(c.replyLinks, func(other *replyQueue) bool { return other == q })
}
