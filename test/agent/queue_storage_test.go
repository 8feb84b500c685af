package agent_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// withholdingConfirmations returns a way to the broker that calls withhold for each
// confirmation of the pending stream, and passes it on unless that returns true.
func withholdingConfirmations(t *testing.T, broker *rig.Broker, withhold func(client *wire) bool) *rig.Broker {
	listener, port := rig.Listen(t, 0)
	go acceptAll(t, listener, func(client *wire) {
		server, err := broker.Port.Dial()
		if err != nil {
			return
		}
		defer server.Close()
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, client)
		}()
		for from := bufio.NewReader(server); ; {
			frame, err := readNATSFrame(from)
			if err != nil {
				return
			}
			if !bytes.Contains(frame, []byte("\n"+`{"stream":"`+pendingStream)) || !withhold(client) {
				_, _ = client.conn.Write(frame)
			}
		}
	})
	return &rig.Broker{Port: port}
}

// readNATSFrame reads a line from a server, and the payload if it announces one.
func readNATSFrame(from *bufio.Reader) ([]byte, error) {
	line, err := from.ReadString('\n')
	words := strings.Fields(line)
	if err != nil || words[0] != "MSG" && words[0] != "HMSG" {
		return []byte(line), err
	}
	size, err := strconv.Atoi(words[len(words)-1])
	if err != nil {
		return nil, err
	}
	payload := make([]byte, size+len("\r\n"))
	_, err = io.ReadFull(from, payload)
	return append([]byte(line), payload...), err
}

// wantWritesToFailAtOnce watches an agent whose breaker is held open for longer than
// the pause between its looks at the broker, none of which may end the problem.
func wantWritesToFailAtOnce(t *testing.T, a *rig.Agent, reason, problem string) {
	t.Helper()
	awaitProblem(a, problem)
	const writes = 8
	var waited time.Duration
	for range writes {
		time.Sleep(time.Second)
		rig.Equal(t, storing, a.Metric(storing), 0)
		began := time.Now()
		a.Caller(rig.HTTP1).Post("/").WantFailure(rig.CircuitOpen, rig.NotSent).WantHeader(queueSkipped, reason)
		waited += time.Since(began)
	}
	if waited > soon {
		t.Errorf("%d writes waited %s in all", writes, waited)
	}
}

// awaitRecovery sends no write until the agent says that it can store one.
func awaitRecovery(a *rig.Agent) (id string) {
	a.AwaitMetric(storing, 1)
	awaitProblem(a, "")
	return wantQueued(a.Caller(rig.HTTP1).Post("/"))
}

func TestABrokerThatConfirmsNothingIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	var silent atomic.Bool
	up := rig.Serve(t, healthy)
	a := holding(t, up.Port, queueRule(withholdingConfirmations(t, rig.StartBroker(t), func(*wire) bool { return silent.Load() })))
	silent.Store(true)
	a.Caller(rig.HTTP1).Post("/").WantFailure(rig.CircuitOpen, rig.MaybeSent).WantHeader(queueSkipped, "unconfirmed")
	wantWritesToFailAtOnce(t, a, "unavailable", "does not confirm writes")

	// The broker has stored the agent's probe too, which is no write to list or deliver.
	awaitQueue(t, a, 1, 0)
	const held = `breakwater_queue_messages{stream="pending"}`
	a.AwaitMetric(held, 2)
	release(a)
	a.AwaitMetric(held, 0)
	a.AwaitMetric(deliveries("delivered"), 1)
	override(a, heldOpen)
	silent.Store(false)
	awaitRecovery(a)
	awaitQueue(t, a, 1, 0)
	up.WantCalls(1)
}

func TestABrokerAtItsStorageLimitSaysSoUntilItHasRoom(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"the server's":  "jetstream {store_dir: %q, max_file_store: 1MB}",
		"the account's": "jetstream {store_dir: %q}\naccounts {shop {jetstream {max_file: 1MB}, users: [{user: till}]}}\nno_auth_user: till",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := rig.StartBroker(t, fmt.Sprintf(config, t.TempDir()))
			a := holding(t, rig.FreePort(t), queueRule(broker, "maxSize: 64Ki"))

			// A stream with no size of its own can take what the broker has reserved for others.
			js := openBroker(t, broker)
			neighbour, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "neighbour"})
			rig.Check(t, err)
			for size := 1 << 19; size > 0; size /= 2 {
				_, _ = js.Publish(t.Context(), "neighbour", make([]byte, size)) // the last few do not fit
			}
			a.Caller(rig.HTTP1).Post("/").WantFailure(rig.CircuitOpen, rig.NotSent).WantHeader(queueSkipped, "full")
			wantWritesToFailAtOnce(t, a, "full", "the broker is out of storage")

			rig.Check(t, neighbour.Purge(t.Context()))
			awaitRecovery(a)
			stream, err := js.Stream(t.Context(), pendingStream)
			rig.Check(t, err)
			rig.Equal(t, "messages, with no probe left among them", stream.CachedInfo().State.Msgs, 1)
		})
	}
}

func TestDeadLettersThatTheBrokerDoesNotTakeAreReported(t *testing.T) {
	t.Parallel()
	broker := rig.StartBroker(t, `authorization {users: [{user: till, permissions: {publish: {deny: "breakwater.*.dead"}}}]}`, "no_auth_user: till")
	a := holding(t, rig.Serve(t, reply(http.StatusBadRequest, "no")).Port, queueRule(broker))
	wantQueued(a.Caller(rig.HTTP1).Post("/"))
	release(a)
	awaitProblem(a, "cannot store dead letters")
	awaitQueue(t, a, 1, 0)
}
