package conversation

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

var epoch = time.Unix(1e9, 0)

// hidden stands for a connection that the tracker cannot follow.
const hidden state = 255

// step is what one side sends, and the state that follows.
type step struct {
	from Side
	data string
	want state
}

type script []step

func (s script) then(more ...step) script { return slices.Concat(s, script(more)) }

func stateOf(t *Tracker) state {
	if t.Hidden() {
		return hidden
	}
	return t.state()
}

// feed gives the tracker data in pieces of at most size. With skipping it leaves out
// what the tracker allows.
func feed(t *Tracker, from Side, data []byte, size int, skipping bool) {
	for len(data) > 0 {
		n := min(size, len(data))
		if skippable := t.Skippable(from); skipping && t.protocol != nil && skippable > 0 {
			n = int(min(int64(n), skippable))
			t.Skip(from, n, epoch)
		} else {
			t.Read(from, bytes.Clone(data[:n]), epoch)
		}
		data = data[n:]
	}
}

// play runs each script with its bytes whole, in pieces and skipped.
func play(t *testing.T, create func(time.Time) *Tracker, scripts map[string]script) {
	for name, steps := range scripts {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{1 << 30, 7, 1} {
				for _, skipping := range []bool{false, true} {
					tracker := create(epoch)
					for i, s := range steps {
						feed(tracker, s.from, []byte(s.data), max(size, len(s.data)/1000), skipping)
						if got := stateOf(tracker); got != s.want {
							t.Fatalf("in pieces of %d, skipping=%t, after step %d (%.60q): state %d, want %d", size, skipping, i, s.data, got, s.want)
						}
					}
				}
			}
		})
	}
}

// pg returns messages, each given as its type and then its body.
func pg(messages ...string) string {
	var out []byte
	for _, m := range messages {
		out = append(binary.BigEndian.AppendUint32(append(out, m[0]), uint32(len(m)+3)), m[1:]...)
	}
	return string(out)
}

const (
	pgStartup = "\x00\x00\x00\x13\x00\x03\x00\x00user\x00shop\x00\x00"
	pgAskTLS  = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
	tlsHello  = "\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03"
)

var pgLogin = script{{Client, pgStartup, waiting}, {Server, pg("R\x00\x00\x00\x00", "Kpid!key!", "ZI"), resting}}

var postgresScripts = map[string]script{
	"a login with SASL, after TLS was declined": {
		{Client, pgAskTLS, waiting}, {Server, "N", resting}, {Client, pgStartup, waiting},
		{Server, pg("R\x00\x00\x00\x0aSCRAM"), resting}, {Client, pg("pfirst"), waiting},
		{Server, pg("R\x00\x00\x00\x0c"), waiting}, {Server, pg("R\x00\x00\x00\x00", "ZI"), resting},
	},
	"TLS":              {{Client, pgAskTLS, waiting}, {Server, "S", hidden}},
	"a cancel request": {{Client, "\x00\x00\x00\x10\x04\xd2\x16\x2epid!key!", resting}},
	"a notice is no answer": pgLogin.then(
		step{Client, pg("Qselect"), waiting}, step{Server, pg("Nhello", "T", "D"+strings.Repeat("Z", 999)), waiting},
		step{Server, pg("C", "ZI"), resting}, step{Server, pg("Anotification"), resting}, step{Client, pg("X"), resting}),
	"half a query":  pgLogin.then(step{Client, pg("Qselect")[:8], unfinished}),
	"a transaction": pgLogin.then(step{Client, pg("Qbegin"), waiting}, step{Server, pg("C", "ZT"), unfinished}),
	"no Sync": pgLogin.then(
		step{Client, pg("P", "B", "E"), unfinished}, step{Client, pg("S"), waiting}, step{Server, pg("1", "2", "C", "ZI"), resting}),
	"a pipeline": pgLogin.then(
		step{Client, pg("B", "E", "S", "B", "E", "S"), waiting}, step{Server, pg("2", "C", "ZI"), waiting}, step{Server, pg("2", "C", "ZI"), resting}),
	"a cursor that is read with Flush": pgLogin.then(
		step{Client, pg("H"), resting}, step{Client, pg("P", "DS", "B", "E", "H"), waiting}, step{Server, pg("1", "t", "T", "2", "D"), waiting},
		step{Server, pg("s"), unfinished}, step{Client, pg("H"), unfinished}),
	"what follows an error is ignored": pgLogin.then(
		step{Client, pg("P", "B", "H"), waiting}, step{Server, pg("E"), unfinished}, step{Client, pg("E", "H", "Qlost"), unfinished},
		step{Client, pg("S"), waiting}, step{Server, pg("ZI"), resting}),
	"a Query in place of Sync": pgLogin.then(
		step{Client, pg("P", "Qselect"), unfinished}, step{Server, pg("1", "C", "ZI"), resting}, step{Client, pg("Qselect"), waiting}),
	"COPY": pgLogin.then(
		step{Client, pg("Qcopy"), waiting}, step{Server, pg("G"), unfinished}, step{Client, pg("drow", "H", "S"), unfinished},
		step{Client, pg("c"), waiting}, step{Server, pg("C", "ZI"), resting}),
	"COPY by Execute, whose first Sync is ignored": pgLogin.then(
		step{Client, pg("P", "B", "E", "S"), waiting}, step{Server, pg("1", "2", "G"), unfinished}, step{Client, pg("drow", "c"), unfinished},
		step{Client, pg("S"), waiting}, step{Server, pg("C", "ZI"), resting}),
	"COPY that does not wait to be asked": pgLogin.then(
		step{Client, pg("Qcopy", "drow", "c"), waiting}, step{Server, pg("G"), waiting}, step{Server, pg("C", "ZI"), resting}),
	"COPY that fails midway": pgLogin.then(
		step{Client, pg("Qcopy"), waiting}, step{Server, pg("G", "E", "ZI"), resting}, step{Client, pg("drow", "c"), resting},
		step{Client, pg("Qcopy"), waiting}, step{Server, pg("G"), unfinished}),
	"a standby's feedback": pgLogin.then(
		step{Client, pg("QSTART_REPLICATION"), waiting}, step{Server, pg("W", "dw"), probablyResting}, step{Client, pg("dr"), probablyResting}),
	"an impossible length": pgLogin.then(step{Server, "D\x00\x00\x00\x01", hidden}),
}

func TestPostgres(t *testing.T) { play(t, New, postgresScripts) }

func TestCancelRequestCarriesTheBackendKey(t *testing.T) {
	for _, key := range []string{"pid!key!", "pid!" + strings.Repeat("k", 256)} {
		tracker := New(epoch)
		tracker.Read(Client, []byte(pgStartup), epoch)
		if tracker.CancelRequest() != nil {
			t.Error("there is a request before there is a key")
		}
		feed(tracker, Server, []byte(pg("K"+key, "ZI")), 3, true)
		want := string(binary.BigEndian.AppendUint32(nil, uint32(8+len(key)))) + "\x04\xd2\x16\x2e" + key
		if got := string(tracker.CancelRequest()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// my returns packets that are numbered from first.
func my(first byte, bodies ...string) string {
	var out []byte
	for i, body := range bodies {
		out = append(binary.LittleEndian.AppendUint32(out, uint32(len(body))|uint32(first+byte(i))<<24), body...)
	}
	return string(out)
}

const (
	okPacket, okWithMore, okInTransaction = "\x00\x00\x00\x02\x00\x00\x00", "\x00\x00\x00\x0a\x00\x00\x00", "\x00\xfc\x00\x01\x00\x03\x00\x00\x00"
	eofPacket, column                     = "\xfe\x00\x00\x02\x00", "\x03def"
)

var (
	myGreeting = script{{Server, my(0, "\n8.0.36\x00"), resting}}
	myLogin    = myGreeting.then(step{Client, my(1, "\x00\x02\x00\x00shop"), waiting}, step{Server, my(2, okPacket), resting})
)

var mysqlScripts = map[string]script{
	"TLS":         myGreeting.then(step{Client, my(1, "\x00\x0a\x00\x00"), hidden}),
	"compression": myGreeting.then(step{Client, my(1, "\x20\x02\x00\x00"), hidden}),
	"a password that looks like a command": myGreeting.then(
		step{Client, my(1, "\x00\x02\x00\x00"), waiting}, step{Server, my(2, "\xfeswitch"), resting}, step{Client, my(3, "\x19secret"), waiting}),
	"a prepared statement": myLogin.then(
		step{Client, my(0, "\x16select"), waiting}, step{Server, my(1, "\x00\x01\x01\x01\x01\x01", column), resting},
		step{Client, my(0, "\x18data"), resting}, step{Client, my(0, "\x17id"), waiting},
		step{Server, my(1, "\x01", column, "\x00\x00row"), waiting}, step{Server, my(4, "\xfe"+okPacket[1:]), resting},
		step{Client, my(0, "\x19id"), resting}, step{Client, my(0, "\x01"), resting}),
	"a close behind a running query": myLogin.then(step{Client, my(0, "\x17id") + my(0, "\x19id"), waiting}),
	"prepare and execute in one go": myLogin.then(
		step{Client, my(0, "\x16insert") + my(0, "\x17id"), waiting}, step{Server, my(1, "\x00id", column) + my(1, okPacket), resting}),
	"several results": myLogin.then(
		step{Client, my(0, "\x03call"), waiting}, step{Server, my(1, okWithMore), waiting},
		step{Server, my(2, "\x01", column, eofPacket, "\xfb"), waiting}, step{Server, my(6, "\xfe\x00\x00\x0a\x00"), waiting},
		step{Server, my(7, okPacket), resting}),
	"a transaction, and an error in it": myLogin.then(
		step{Client, my(0, "\x03begin"), waiting}, step{Server, my(1, okInTransaction), unfinished},
		step{Client, my(0, "\x03alter"), waiting}, step{Server, my(1, "\xff\xff\xffprogress"), waiting}, step{Server, my(2, "\xff\x01\x04"), unfinished}),
	"LOAD DATA LOCAL, whose sequence number wraps": myLogin.then(
		step{Client, my(0, "\x03load"), waiting}, step{Server, my(1, "\xfbfile"), unfinished},
		step{Client, my(255, "rows", "\x03rows"), unfinished}, step{Client, my(1, ""), waiting}, step{Server, my(2, okPacket), resting}),
	"a replica's acknowledgement": myLogin.then(
		step{Client, my(0, "\x12binlog"), probablyResting}, step{Server, my(1, "\x00event"), probablyResting}, step{Client, my(0, "\xefack"), probablyResting}),
}

func TestMySQL(t *testing.T) {
	play(t, New, mysqlScripts)
	filler := strings.Repeat("x", myFull-1)
	play(t, New, map[string]script{"messages of several packets": myLogin.then(
		step{Client, my(0, "\x18"+filler, "\x03"), resting}, step{Client, my(0, "\x03"+filler, ""), waiting},
		step{Server, my(2, "\x01", column, "\xfe"+filler, eofPacket), waiting}, step{Server, my(6, eofPacket), resting})})
}

func resp(command string) string {
	words := strings.Fields(command)
	out := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		out = fmt.Appendf(out, "$%d\r\n%s\r\n", len(word), word)
	}
	return string(out)
}

var redisPing = script{{Client, resp("PING"), probablyWaiting}, {Server, "+PONG\r\n", probablyResting}}

var redisScripts = map[string]script{
	"half a command": redisPing.then(
		step{Client, "*2\r\n$3\r\nGET\r\n$100\r\n" + strings.Repeat("\n", 99), probablyResting}, step{Client, "k\r\n", probablyWaiting}),
	"replies are off": redisPing.then(
		step{Client, resp("client REPLY off") + resp("SET k v"), probablyResting}, step{Client, resp("CLIENT REPLY ON"), probablyWaiting}),
	"a reply is skipped": redisPing.then(
		step{Client, resp("CLIENT REPLY SKIP") + resp("SET k v"), probablyResting}, step{Client, "GET k\r\n", probablyWaiting}),
	"a replica": redisPing.then(
		step{Client, resp("PSYNC ? -1"), probablyResting}, step{Client, "\n" + resp("REPLCONF ACK 7"), probablyResting}),
	"a bad length": redisPing.then(step{Client, "*1\r\n$-5\r\n", hidden}),
}

func TestRedis(t *testing.T) { play(t, New, redisScripts) }

const clientText, clientPong, serverText, serverPing = "\x81\x82maskhi", "\x8a\x80mask", "\x81\x02hi", "\x89\x00"

var tunnelScripts = map[string]script{
	"a pong is no query": {
		{Client, clientText, probablyWaiting}, {Server, serverPing, probablyWaiting},
		{Server, "\x82\x7e\x01\x00" + strings.Repeat("\x81", 256), probablyResting}, {Client, clientPong, probablyResting},
		{Client, "\x82\xff\x00\x00\x00\x00\x00\x00\x00\x01maskx", probablyWaiting}, {Server, serverText, probablyResting},
	},
	"text":             {{Client, clientText, probablyWaiting}, {Server, "HTTP/1.1", probablyResting}},
	"another protocol": {{Client, "PRI * HTTP/2.0", probablyWaiting}, {Server, "\x00\x00\x00\x04", probablyResting}},
}

func TestTunnel(t *testing.T) { play(t, NewTunnel, tunnelScripts) }

func TestUnknownProtocolIsJudgedByWhoSpokeLast(t *testing.T) {
	play(t, New, map[string]script{
		"short messages": {{Client, "get", probablyWaiting}, {Server, "ok", probablyResting}, {Client, pgStartup, probablyWaiting}},
		"a greeting":     {{Server, "220 mail.test\r\n", probablyResting}, {Client, "EHLO", probablyWaiting}},
		"TLS":            {{Client, tlsHello, hidden}},
	})
	tracker := New(epoch)
	tracker.Read(Server, []byte("220 go ahead\r\n"), epoch)
	tracker.Read(Client, []byte(tlsHello), epoch)
	if _, owed := tracker.Waiting(); owed || !tracker.Hidden() {
		t.Error("TLS after a plain exchange went unnoticed")
	}
}

func after(create func(time.Time) *Tracker, steps script) *Tracker {
	tracker := create(epoch)
	for _, s := range steps {
		tracker.Read(s.from, []byte(s.data), epoch)
	}
	return tracker
}

func TestOnlyTheServerRestartsTheWait(t *testing.T) {
	tracker := after(New, pgLogin)
	for i, s := range []struct {
		from  Side
		data  string
		since time.Duration
	}{{Client, pg("Q"), 0}, {Client, pg("Q"), 0}, {Server, pg("N"), 2}} {
		tracker.Read(s.from, []byte(s.data), epoch.Add(time.Duration(i)))
		if since, owed := tracker.Waiting(); !owed || since.Sub(epoch) != s.since {
			t.Errorf("after step %d: owed=%t since %d, want since %d", i, owed, since.Sub(epoch), s.since)
		}
	}
}

func TestIdle(t *testing.T) {
	heartbeats := after(NewTunnel, script{{from: Server, data: serverText}})
	heartbeats.Read(Server, []byte(serverPing), epoch.Add(2*time.Second))
	heartbeats.Read(Client, []byte(clientPong), epoch.Add(2*time.Second))
	for name, c := range map[string]struct {
		tracker *Tracker
		quiet   time.Duration
	}{
		"at rest":                  {after(New, pgLogin), time.Second},
		"never used":               {New(epoch), 3 * time.Second},
		"with only heartbeats":     {heartbeats, 3 * time.Second},
		"in a transaction":         {after(New, postgresScripts["a transaction"]), 10 * time.Second},
		"unanswered and encrypted": {after(New, script{{from: Client, data: tlsHello}}), time.Minute},
	} {
		if c.tracker.Idle(epoch.Add(c.quiet-1)) || !c.tracker.Idle(epoch.Add(c.quiet)) {
			t.Errorf("a connection %s does not become idle after %s", name, c.quiet)
		}
	}
	if after(New, pgLogin.then(step{from: Client, data: pg("Q")})).Idle(epoch.Add(time.Hour)) {
		t.Error("a connection with a running query is idle")
	}
}

// fuzz wants the same result however the bytes arrive, in bounded memory. An input is a
// series of turns: a byte with the side and the length, and then the data.
func fuzz(f *testing.F, create func() *Tracker, scripts map[string]script) {
	for _, steps := range scripts {
		var seed []byte
		for _, s := range steps {
			for piece := range slices.Chunk([]byte(s.data), 127) {
				seed = append(append(seed, byte(s.from)<<7|byte(len(piece))), piece...)
			}
		}
		f.Add(seed, uint8(2))
	}
	f.Fuzz(func(t *testing.T, input []byte, size uint8) {
		whole, pieces := create(), create()
		for len(input) > 0 {
			from, n := Side(input[0]>>7), min(int(input[0]&127), len(input)-1)
			data := input[1 : 1+n]
			input = input[1+n:]
			feed(whole, from, data, n, false)
			feed(pieces, from, data, int(size/2)+1, size%2 == 0)
			if whole.protocol == nil && pieces.protocol == nil {
				continue // TLS is then only looked for where a read begins
			}
			if stateOf(whole) != stateOf(pieces) || !bytes.Equal(whole.CancelRequest(), pieces.CancelRequest()) {
				t.Fatalf("state %d for whole reads, and %d for pieces", stateOf(whole), stateOf(pieces))
			}
			if s := pieces.protocol.splitter(from); s != nil && (len(s.start) > pgHeader+pgMaxKey || s.left < 0) {
				t.Fatalf("the splitter holds %d bytes, and awaits %d", len(s.start), s.left)
			}
		}
	})
}

// speaking returns trackers that have recognised a protocol already.
func speaking[P any, Pointer interface {
	*P
	protocol
}]() *Tracker {
	return &Tracker{protocol: Pointer(new(P)), opening: opening{over: true}}
}

func FuzzPostgres(f *testing.F)  { fuzz(f, speaking[postgres], postgresScripts) }
func FuzzMySQL(f *testing.F)     { fuzz(f, speaking[mysql], mysqlScripts) }
func FuzzRedis(f *testing.F)     { fuzz(f, speaking[redis], redisScripts) }
func FuzzWebSocket(f *testing.F) { fuzz(f, speaking[webSocket], tunnelScripts) }

func FuzzOpening(f *testing.F) {
	fuzz(f, func() *Tracker { return New(epoch) }, map[string]script{"PostgreSQL": pgLogin, "MySQL": myLogin, "Redis": redisPing})
}
