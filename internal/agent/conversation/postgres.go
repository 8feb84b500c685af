package conversation

import "encoding/binary"

// The codes of the messages that may open a PostgreSQL connection, in place of a version.
const (
	pgCancelRequest = 80877102
	pgSSLRequest    = 80877103
	pgGSSENCRequest = 80877104
)

const (
	pgMajorVersion = 3
	// pgMaxStartup is the server's own limit on a first message.
	pgMaxStartup = 10000
	// pgHeader is the type and length that every later message starts with.
	pgHeader = 5
	// pgMaxKey is a process id and the longest secret of protocol 3.2.
	pgMaxKey = 4 + 256
)

func beginsPostgres(p []byte) bool {
	size, code := binary.BigEndian.Uint32(p), binary.BigEndian.Uint32(p[4:])
	return size >= 8 && size <= pgMaxStartup && (code>>16 == pgMajorVersion || code >= pgCancelRequest && code <= pgGSSENCRequest)
}

// postgres follows version 3 of PostgreSQL's frontend/backend protocol.
type postgres struct {
	sides [2]splitter
	// negotiating says that the client has asked for encryption, which one byte answers.
	negotiating bool
	// started says that the startup message has passed, and loggingIn that the server
	// has the next move in the login.
	started, loggingIn bool
	key                []byte

	// queries counts the ReadyForQuery messages that are owed.
	queries int
	// steps counts the unanswered messages of the extended protocol. The server may hold
	// their answers back, but for the first flushed of them, which a Flush has followed.
	steps, flushed int
	// unsynced says that such messages await their Sync, and discarding that the server
	// ignores everything until then, after an error.
	unsynced, discarding bool
	// simple says that the last statement came as a Query, and not as an Execute.
	simple bool

	// copying is the type of the message that began a COPY from the client, or zero.
	copying byte
	// copyEnded says that the client ended its COPY before the server had asked for it.
	copyEnded     bool
	inTransaction bool
}

func (p *postgres) splitter(from Side) *splitter { return &p.sides[from] }

func (p *postgres) read(from Side, data []byte) bool {
	if from == Client {
		return p.sides[Client].split(data, (*pgClient)(p))
	}
	return p.sides[Server].split(data, (*pgServer)(p))
}

func (p *postgres) state() state {
	switch {
	case p.negotiating || p.loggingIn || p.queries > 0 || p.flushed > 0:
		return waiting
	case p.copying == 'W': // replication never ends
		return probablyResting
	case p.inTransaction || p.unsynced || p.copying != 0 || p.sides[Client].partial():
		return unfinished
	}
	return resting
}

func (p *postgres) cancelRequest() []byte {
	if p.key == nil {
		return nil
	}
	request := binary.BigEndian.AppendUint32(nil, uint32(8+len(p.key)))
	return append(binary.BigEndian.AppendUint32(request, pgCancelRequest), p.key...)
}

// pgMeasure returns the size of a message that has a type.
func pgMeasure(start []byte) int64 {
	if len(start) < pgHeader {
		return incomplete
	}
	length := int32(binary.BigEndian.Uint32(start[1:]))
	if length < 4 {
		return malformed
	}
	return 1 + int64(length)
}

// pgClient is the format of what the client sends.
type pgClient postgres

func (p *pgClient) measure(start []byte) (size int64, keep int) {
	switch {
	case p.started:
		return pgMeasure(start), pgHeader
	case len(start) < openingSize:
		return incomplete, 0
	case !beginsPostgres(start):
		return malformed, 0
	}
	return int64(binary.BigEndian.Uint32(start)), openingSize
}

func (p *pgClient) handle(start []byte) bool {
	if !p.started {
		code := binary.BigEndian.Uint32(start[4:])
		p.negotiating = code == pgSSLRequest || code == pgGSSENCRequest
		p.started = code>>16 == pgMajorVersion
		p.loggingIn = p.started
		return true
	}
	switch kind := start[0]; kind {
	case 'p': // a password, or a step of SASL or GSSAPI
		p.loggingIn = true
	case 'Q', 'F': // Query, FunctionCall
		p.beginStatement(true)
		if !p.unsynced { // or else an error may have the server ignore it
			p.queries++
		}
	case 'P', 'B', 'D', 'E', 'C': // Parse, Bind, Describe, Execute, Close
		if kind == 'E' {
			p.beginStatement(false)
		}
		p.unsynced = true
		if !p.discarding {
			p.steps++
		}
	case 'H': // Flush
		p.flushed = p.steps
	case 'S': // Sync
		if p.copying == 0 { // during a COPY the server ignores it
			p.queries++
			p.unsynced, p.discarding = false, false
		}
	case 'c', 'f': // CopyDone, CopyFail
		if p.copying == 0 {
			p.copyEnded = true
		} else {
			(*postgres)(p).endCopy()
		}
	}
	return true // CopyData, which also carries a standby's feedback, and Terminate have no answer
}

func (p *pgClient) beginStatement(simple bool) {
	p.simple = simple
	p.copyEnded = false
}

// endCopy gives the turn back to the server. After an Execute that takes a Sync.
func (p *postgres) endCopy() {
	p.copying = 0
	p.copyEnded = false
	if p.simple {
		p.queries = 1
	}
}

// pgServer is the format of what the server sends.
type pgServer postgres

func (p *pgServer) measure(start []byte) (size int64, keep int) {
	switch {
	case p.negotiating:
		return 1, 1
	case start[0] == 'K':
		return pgMeasure(start), pgHeader + pgMaxKey
	}
	return pgMeasure(start), pgHeader + 4
}

func (p *pgServer) handle(start []byte) bool {
	if p.negotiating {
		p.negotiating = false
		return start[0] == 'N' // no encryption
	}
	switch kind, body := start[0], start[pgHeader:]; kind {
	case 'R': // Authentication. All but these two ask the client for something.
		const ok, saslFinal = "\x00\x00\x00\x00", "\x00\x00\x00\x0c"
		p.loggingIn = string(body) == ok || string(body) == saslFinal
	case 'K': // BackendKeyData
		p.key = append([]byte(nil), body...)
	case '1', '2', '3', 'T', 'n', 'C', 'I', 's': // each ends the answer to a step
		p.steps = max(p.steps-1, 0)
		p.flushed = max(p.flushed-1, 0)
	case 'E': // ErrorResponse
		p.steps, p.flushed = 0, 0
		p.discarding = p.unsynced || p.copying != 0 && !p.simple
		p.copying = 0
		p.loggingIn = false
	case 'G', 'W': // CopyInResponse, CopyBothResponse
		p.queries, p.steps, p.flushed = 0, 0, 0
		p.copying = kind
		if p.copyEnded {
			(*postgres)(p).endCopy()
		} else if !p.simple {
			p.unsynced = true // a Sync that followed the Execute is ignored
		}
	case 'Z': // ReadyForQuery
		if p.queries == 0 { // it answers a Query that was not counted
			p.unsynced, p.discarding = false, false
		}
		p.queries = max(p.queries-1, 0)
		p.loggingIn = false
		p.copying = 0
		p.inTransaction = string(body) != "I"
	}
	return true
}
