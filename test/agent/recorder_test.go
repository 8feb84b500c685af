package agent_test

import (
	"fmt"
	"sync"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// Flow-control windows, from RFC 9113, sections 6.9.1 and 6.9.2.
const (
	initialWindow = 65535
	largestWindow = 1<<31 - 1
)

// recorder is a [peer] for tests of the connection itself. It records what the other
// side says and keeps to its windows, and opens its own only when the test does.
type recorder struct {
	*peer
	opened chan *stream

	recording sync.Mutex // guards seen
	seen      record
}

// record is what has come on a connection.
type record struct {
	// settings is nil until a SETTINGS frame has come.
	settings map[http2.SettingID]uint32
	goAways  []string // each written "code: debug data"
	pingAcks [][8]byte
	// heldPings are left unanswered while holdsPings is set.
	heldPings  [][8]byte
	holdsPings bool
	// By stream, with 0 for the connection: window updates less the bytes sent, and the bytes received.
	credit, received map[uint32]int
}

// room returns how many bytes the windows allow on a stream.
func (r *record) room(id uint32) int {
	window, set := r.settings[http2.SettingInitialWindowSize]
	if !set {
		window = initialWindow
	}
	return min(initialWindow+r.credit[0], int(window)+r.credit[id])
}

// newRecorder sends settings. It reads nothing until its listen method is called.
func newRecorder(w *wire, settings ...http2.Setting) *recorder {
	r := &recorder{peer: newPeer(w, settings...), opened: make(chan *stream, 64)}
	r.framer.ReadMetaHeaders = nil // which would refuse some bytes in values
	r.seen = record{credit: map[uint32]int{}, received: map[uint32]int{}}
	return r
}

// dialRecorder opens a connection, and sends its preface.
func dialRecorder(t *testing.T, port rig.Port, settings ...http2.Setting) *recorder {
	t.Helper()
	w := dial(t, port)
	w.send(http2.ClientPreface)
	return newRecorder(w, settings...)
}

// acceptRecorder takes an upstream's next connection, and sends its preface.
func acceptRecorder(up *rawUpstream, settings ...http2.Setting) *recorder {
	up.t.Helper()
	w := up.accept()
	w.want(http2.ClientPreface)
	return newRecorder(w, settings...)
}

// connectRecorders returns both ends of a connection that has carried one call, on stream 1.
func connectRecorders(t *testing.T, way rig.Way, serverSettings ...http2.Setting) (caller, server *recorder) {
	t.Helper()
	up := listen(t)
	caller = dialRecorder(t, way(up.Port)).listen()
	call := caller.stream(1).sendHead(last, getFields...)
	server = acceptRecorder(up, serverSettings...).listen()
	server.next().sendHead(last, ":status: 200")
	call.wantStatus("200")
	return caller, server
}

func (r *recorder) listen() *recorder {
	go func() {
		defer close(r.closed)
		decoder := hpack.NewDecoder(4096, nil)
		for {
			frame, err := r.framer.ReadFrame()
			if err != nil {
				return
			}
			if headers, ok := frame.(*http2.HeadersFrame); ok {
				fields, _ := decoder.DecodeFull(headers.HeaderBlockFragment()) // the test misses the fields
				r.stream(headers.StreamID).onHeaders(&http2.MetaHeadersFrame{HeadersFrame: headers, Fields: fields}, r.opened)
			}
			var reply func(*http2.Framer) error
			r.look(func(seen *record) { reply = seen.add(frame) })
			if reply != nil {
				_ = r.write(reply)
			}
		}
	}()
	return r
}

// add records a frame, and returns what writes its acknowledgement, or nil.
func (r *record) add(frame http2.Frame) (reply func(*http2.Framer) error) {
	switch f := frame.(type) {
	case *http2.SettingsFrame:
		if f.IsAck() {
			return nil
		}
		if r.settings == nil {
			r.settings = map[http2.SettingID]uint32{}
		}
		for i := range f.NumSettings() {
			r.settings[f.Setting(i).ID] = f.Setting(i).Val
		}
		return (*http2.Framer).WriteSettingsAck
	case *http2.PingFrame:
		switch {
		case f.IsAck():
			r.pingAcks = append(r.pingAcks, f.Data)
		case r.holdsPings:
			r.heldPings = append(r.heldPings, f.Data)
		default:
			return func(framer *http2.Framer) error { return framer.WritePing(true, f.Data) }
		}
	case *http2.GoAwayFrame:
		r.goAways = append(r.goAways, fmt.Sprintf("%s: %s", f.ErrCode, f.DebugData()))
	case *http2.WindowUpdateFrame:
		r.credit[f.StreamID] += int(f.Increment)
	case *http2.DataFrame:
		r.received[f.StreamID] += int(f.Length)
	}
	return nil
}

// look calls use while nothing is added to the record.
func (r *recorder) look(use func(*record)) {
	r.recording.Lock()
	defer r.recording.Unlock()
	use(&r.seen)
}

// await waits until the record is as described.
func (r *recorder) await(description string, ok func(*record) bool) {
	r.t.Helper()
	rig.Eventually(r.t, func() (err error) {
		r.look(func(seen *record) {
			if !ok(seen) {
				err = fmt.Errorf("want %s, got %+v", description, *seen)
			}
		})
		return err
	})
}

func (r *recorder) next() *stream {
	r.t.Helper()
	return rig.Receive(r.t, "a stream to reach the upstream", r.opened)
}

func (r *recorder) wantDisconnected() {
	r.t.Helper()
	rig.Receive(r.t, "the other side to close the connection", r.closed)
}

func (r *recorder) sendSettings(settings ...http2.Setting) {
	_ = r.write(func(f *http2.Framer) error { return f.WriteSettings(settings...) })
}

// grant opens a stream's window by size, or the connection's if id is 0.
func (r *recorder) grant(id uint32, size int) {
	_ = r.write(func(f *http2.Framer) error { return f.WriteWindowUpdate(id, uint32(size)) })
}

// spend sends one DATA frame, and counts it against the windows.
func (r *recorder) spend(s *stream, data string) {
	r.look(func(seen *record) {
		seen.credit[0] -= len(data)
		seen.credit[s.id] -= len(data)
	})
	s.sendData(more, data)
}

// fill waits until the windows have room for floor bytes on a stream. It then sends what
// they allow, up to ceiling, and returns how much that was.
func (r *recorder) fill(s *stream, floor, ceiling int) (sent int) {
	r.t.Helper()
	r.await(fmt.Sprintf("room for %d bytes on stream %d", floor, s.id), func(seen *record) bool { return seen.room(s.id) >= floor })
	r.look(func(seen *record) { sent = min(seen.room(s.id), ceiling) })
	frame := string(make([]byte, 16*rig.KiB))
	for left := sent; left > 0; left -= len(frame) {
		r.spend(s, frame[:min(left, len(frame))])
	}
	return sent
}

func (r *recorder) awaitBytes(s *stream, size int) {
	r.t.Helper()
	r.await(fmt.Sprintf("%d bytes on stream %d", size, s.id), func(seen *record) bool { return seen.received[s.id] == size })
}

func streamWindow(size int) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: uint32(size)}
}
