package conversation

import "encoding/binary"

const (
	// myHeader is a packet's length and sequence number.
	myHeader = 4
	// myFull is the length of a packet that the next one continues.
	myFull = 1<<24 - 1
	// myKeep reaches the status flags of any OK packet.
	myKeep = myHeader + 1 + 9 + 9 + 2
)

// Commands.
const (
	myQuit            = 0x01
	myQuery           = 0x03
	myBinlogDump      = 0x12
	myStmtPrepare     = 0x16
	myStmtExecute     = 0x17
	myStmtSendLong    = 0x18
	myStmtClose       = 0x19
	myStmtFetch       = 0x1c
	myBinlogDumpGTID  = 0x1e
	myStmtBulkExecute = 0xfa // MariaDB's
)

// The first bytes of a server's packets.
const (
	myOK          = 0x00
	myLocalInfile = 0xfb
	myEOF         = 0xfe
	myError       = 0xff
)

// A client's capabilities.
const (
	myCompress   = 1 << 5
	myProtocol41 = 1 << 9
	mySSL        = 1 << 11
	myZstd       = 1 << 26
)

// A server's status flags.
const (
	myInTransaction = 1 << 0
	myMoreResults   = 1 << 3
)

// beginsMySQL reports whether p starts a greeting of protocol 10, with a version number.
func beginsMySQL(p []byte) bool {
	return myLength(p) < 1024 && p[3] == 0 && p[4] == 10 && isDigit(p[5])
}

func myLength(header []byte) int { return int(binary.LittleEndian.Uint32(header) & myFull) }

// mysql follows the client/server protocol of MySQL and MariaDB.
//
// The layout of a result depends on many capabilities, so it is not followed packet by
// packet. An answer is over when its latest packet is one that can end it. A packet
// in the middle may pass for that, but the next one corrects the mistake.
type mysql struct {
	sides [2]splitter
	// first holds the start of a side's message while further packets continue it.
	first [2][]byte

	loginSent bool
	// command is the last one that has an answer, and answerAt the sequence number at
	// which that answer starts.
	command, answerAt byte
	// moreResults says that the server has announced another result.
	moreResults   bool
	owed          bool
	uploading     bool // LOAD DATA LOCAL
	replicating   bool
	inTransaction bool
}

func (m *mysql) splitter(from Side) *splitter { return &m.sides[from] }

func (m *mysql) read(from Side, p []byte) bool {
	if from == Client {
		return m.sides[Client].split(p, (*myClient)(m))
	}
	return m.sides[Server].split(p, (*myServer)(m))
}

func (m *mysql) state() state {
	switch {
	case m.replicating: // events come when there are any, and acknowledgements have no answer
		return probablyResting
	case m.owed:
		return waiting
	case m.inTransaction || m.uploading || m.sides[Client].partial():
		return unfinished
	}
	return resting
}

func myMeasure(start []byte) (size int64, keep int) {
	if len(start) < myHeader {
		return incomplete, 0
	}
	return int64(myHeader + myLength(start)), myKeep
}

// join returns the start of the message that a packet ends, or nil if more follows.
func (m *mysql) join(from Side, packet []byte) []byte {
	first := m.first[from]
	switch {
	case myLength(packet) == myFull:
		if first == nil {
			m.first[from] = append(first, packet...)
		}
		return nil
	case first != nil:
		m.first[from] = nil
		return first
	}
	return packet
}

// myClient is the format of what the client sends.
type myClient mysql

func (*myClient) measure(start []byte) (int64, int) { return myMeasure(start) }

func (m *myClient) handle(packet []byte) bool {
	message := (*mysql)(m).join(Client, packet)
	if message == nil {
		return true
	}
	switch body := message[myHeader:]; {
	case !m.loginSent:
		m.loginSent = true
		m.owed = true
		return len(body) >= 4 && binary.LittleEndian.Uint32(body)&(myProtocol41|mySSL|myCompress|myZstd) == myProtocol41
	case m.uploading:
		if len(body) > 0 {
			return true
		}
		m.uploading = false
	case message[3] != 0 || len(body) == 0: // a further step of a login
		m.command = 0
	case body[0] == myQuit || body[0] == myStmtSendLong || body[0] == myStmtClose:
		return true
	default:
		m.command = body[0]
		m.replicating = m.replicating || m.command == myBinlogDump || m.command == myBinlogDumpGTID
	}
	m.owed = true
	m.answerAt = packet[3] + 1
	return true
}

// myServer is the format of what the server sends.
type myServer mysql

func (*myServer) measure(start []byte) (int64, int) { return myMeasure(start) }

func (m *myServer) handle(packet []byte) bool {
	message := (*mysql)(m).join(Server, packet)
	if message == nil || len(message) == myHeader {
		return true
	}
	body := message[myHeader:]
	if len(body) >= 3 && string(body[:3]) == "\xff\xff\xff" {
		return true // MariaDB's progress report
	}
	// A row can start with the same byte as an OK or a request for a file.
	beginsResult := m.moreResults || message[3] == m.answerAt
	m.moreResults, m.uploading, m.owed = false, false, false
	switch {
	case body[0] == myError:
	case !m.returnsRows():
		if body[0] == myOK && beginsResult && m.command != myStmtPrepare {
			m.noteStatus(body)
		}
	case body[0] == myOK && beginsResult, body[0] == myEOF && myLength(message) < myFull:
		m.moreResults = m.noteStatus(body)&myMoreResults != 0
		m.owed = m.moreResults
	case body[0] == myLocalInfile && beginsResult:
		m.uploading = true
	default:
		m.owed = true
	}
	return true
}

// returnsRows reports whether the command's answer may take long to end. Any other is
// taken to be over with its first packet.
func (m *myServer) returnsRows() bool {
	return m.command == myQuery || m.command == myStmtExecute || m.command == myStmtFetch || m.command == myStmtBulkExecute
}

// noteStatus returns the flags of an OK or EOF packet.
func (m *myServer) noteStatus(body []byte) (flags uint16) {
	const eofSize = 5
	at := 3 // in an EOF packet, after the warnings
	if len(body) != eofSize {
		at = mySkipInteger(body, mySkipInteger(body, 1)) // the affected rows and the last id
	}
	if at+2 <= len(body) {
		flags = binary.LittleEndian.Uint16(body[at:])
	}
	m.inTransaction = flags&myInTransaction != 0
	return flags
}

// mySkipInteger returns where the length-encoded integer at the offset ends.
func mySkipInteger(body []byte, at int) int {
	if at >= len(body) {
		return at
	}
	switch body[at] {
	case 0xfc:
		return at + 3
	case 0xfd:
		return at + 4
	case 0xfe:
		return at + 9
	}
	return at + 1
}
