package agent_test

import (
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// A nats-server that cannot write to its disk stays connected and answers
// questions, but ignores the stream's messages until it is restarted. A limit on
// the size of its files makes its writes fail as a full disk does.
func TestABrokerWhoseDiskFailsIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	broker, got := rig.StartBroker(t), newLedger()
	a := holding(t, rig.Serve(t, got.then(healthy)).Port, queueRule(broker))
	c := a.Caller(rig.HTTP1)
	before := wantQueued(c.Post("/"))

	const limit = 16 << 10
	rig.Check(t, unix.Prlimit(broker.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
	c.Send(http.MethodPost, "/", strings.Repeat("x", 2*limit)).WantFailure(rig.CircuitOpen, rig.MaybeSent).WantHeader(queueSkipped, "unconfirmed")
	wantWritesToFailAtOnce(t, a, "unavailable", "does not confirm writes")

	broker.Kill()
	rig.Check(t, broker.Start(t.Context()))
	after := awaitRecovery(a)
	release(a)
	arrived := map[string]bool{got.next(t).Header.Get(usualKey): true, got.next(t).Header.Get(usualKey): true}
	rig.Equal(t, "both confirmed writes arrived", arrived[before] && arrived[after], true)
	awaitQueue(t, a, 0, 0)
}
