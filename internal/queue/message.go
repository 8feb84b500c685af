package queue

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

// Version is the newest format of a stored message that this build reads and writes.
const Version = 1

// The NATS headers of a stored message. Its data is the request in HTTP/1.1,
// whatever the caller spoke, so that every byte is kept and any tool can show it.
const (
	headerVersion  = "Breakwater-Version"
	headerID       = "Breakwater-Id"
	headerRoute    = "Breakwater-Route"
	headerTarget   = "Breakwater-Target"
	headerProtocol = "Breakwater-Protocol"
	headerOmitted  = "Breakwater-Omitted"
	headerPort     = "Breakwater-Port"
	headerOnce     = "Breakwater-Unrepeatable"
	headerReason   = "Breakwater-Reason"

	protocolHTTP1 = "http/1.1"
	protocolHTTP2 = "h2"
)

// ErrNewerVersion is wrapped by the error for a message that a newer agent stored.
var ErrNewerVersion = errors.New("stored by a newer agent")

// Write is a request that is to be delivered later.
type Write struct {
	ID, Route string
	// Target is the "host:port" of the dependency that it was meant for. A redrive
	// empties it, and leaves only its port in Port.
	Target string
	Port   uint16
	// Unrepeatable says that the Service's owner forbade sending it twice.
	Unrepeatable bool
	HTTP2        bool
	// Path includes the query.
	Method, Host, Path string
	// Fields are end-to-end ones only. Omitted names those that were left out.
	Fields  header.List
	Omitted []string
	Body    []byte
}

// Message is a write as the broker holds it.
type Message struct {
	// Sequence and Stored are set by the broker, and together identify a message.
	Sequence uint64
	Stored   time.Time
	Header   nats.Header
	Data     []byte
}

// Encode returns the message to store. It refuses what Decode would not give back.
func (w *Write) Encode() (*Message, error) {
	m := &Message{Header: nats.Header{
		headerVersion: {strconv.Itoa(Version)}, headerID: {w.ID}, headerRoute: {w.Route}, headerTarget: {w.Target}, headerProtocol: {protocolHTTP1},
	}}
	if w.HTTP2 {
		m.Header.Set(headerProtocol, protocolHTTP2)
	}
	if w.Unrepeatable {
		m.Header.Set(headerOnce, "true")
	}
	if len(w.Omitted) > 0 {
		m.Header.Set(headerOmitted, strings.Join(w.Omitted, ","))
	}
	head := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\n", w.Method, w.Path, w.Host)
	for _, field := range w.Fields {
		head = fmt.Appendf(head, "%s: %s\r\n", field.Name, field.Value)
	}
	m.Data = slices.Concat(fmt.Appendf(head, "Content-Length: %d\r\n\r\n", len(w.Body)), w.Body)

	decoded, err := m.Decode()
	if err == nil && (decoded.Path != w.Path || len(decoded.Fields) != len(w.Fields) || len(decoded.Body) != len(w.Body)) {
		err = errors.New("the request would not read back as it is")
	}
	return m, err
}

// Decode returns the write, whose Body is a part of Data. Its errors hold
// nothing of the request.
func (m *Message) Decode() (*Write, error) {
	switch version, err := strconv.Atoi(m.Header.Get(headerVersion)); {
	case err != nil || version < 1 || m.ID() == "":
		return nil, errors.New("not a message of Breakwater's")
	case version > Version:
		return nil, fmt.Errorf("%w, in version %d", ErrNewerVersion, version)
	}
	length := wire.HeadLength(m.Data, 0)
	var request wire.Request
	if err := request.Parse(string(m.Data[:length])); err != nil {
		return nil, err
	}
	w := &Write{
		ID: m.ID(), Route: m.Header.Get(headerRoute), Target: m.Header.Get(headerTarget), HTTP2: m.Header.Get(headerProtocol) == protocolHTTP2,
		Method: request.Method, Host: request.Host, Path: request.Target, Fields: endToEnd(request.Fields), Body: m.Data[length:],
	}
	w.Unrepeatable = m.Header.Get(headerOnce) != ""
	if port, err := strconv.ParseUint(m.Header.Get(headerPort), 10, 16); err == nil {
		w.Port = uint16(port)
	}
	if omitted := m.Header.Get(headerOmitted); omitted != "" {
		w.Omitted = strings.Split(omitted, ",")
	}
	switch {
	case w.Path[0] != '/': // an absolute URL would name a host
		return nil, errors.New("the request's target is not a path")
	case request.Fields.Get("content-length") != strconv.Itoa(len(w.Body)):
		return nil, errors.New("the body's length is not its Content-Length")
	}
	return w, nil
}

// ID returns the id that the caller was given, in any version. It is empty if
// the message is not one of Breakwater's.
func (m *Message) ID() string { return m.Header.Get(headerID) }

// Reason returns why a dead letter is one.
func (m *Message) Reason() string { return m.Header.Get(headerReason) }

// copy returns the message less the headers that instruct the broker.
func (m *Message) copy() *Message {
	c := &Message{Header: nats.Header{}, Data: m.Data}
	for name, values := range m.Header {
		if !strings.HasPrefix(name, "Nats-") {
			c.Header[name] = values
		}
	}
	return c
}
