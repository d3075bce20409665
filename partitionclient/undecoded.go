package partitionclient

import "github.com/ehbaton/baton/internal/decode"

// Undecoded takes the place of a value in an event that could not be decoded. The rest of the
// event is as it was sent. It can be compared, and can be a map's key. It has one field:
//
//	Encoding string // the value's AMQP bytes, which package json writes in base64
//
// These become an Undecoded:
//   - a value that the Azure SDK has no type for, such as a decimal, a char or an array of lists;
//   - a key that a Go map cannot have, such as bytes, or a described key within another key;
//   - a list or an array of over 65,536 elements, or a map of over 32,768 entries;
//   - a list, map, array or described value that lies within 100 others;
//   - a value whose encoding is malformed.
//
// Of a malformed section, such as properties with a number for a name, the event has what
// could be read. Its SystemProperties then have all such sections whole, as one Undecoded
// under "baton-malformed-sections".
type Undecoded = decode.Undecoded
