//go:build linux

package interop

import (
	"math/rand/v2"
	"strconv"
	"time"
)

// episode is something that happens to the origin. Every client calls before and after it,
// and the origin is well again at its end.
type episode struct {
	name string
	play func(*player)
}

var episodes = []episode{
	{"idle close", func(p *player) { p.event(abruptClose(p)) }},
	{"idle close that crosses a request", playCrossedClose},
	{"close after an answer", func(p *player) { p.callInTurn(p.clients, "/last") }},
	{"GOAWAY", func(p *player) { p.event(gracefulRestart(p)) }},
	{"GOAWAY during calls", func(p *player) { p.duringCalls(gracefulRestart(p)) }},
	{"restart during calls", func(p *player) { p.duringCalls(abruptClose(p)) }},
	{"moved name", func(p *player) { p.event(movedName(p)) }},
	{"moved name during calls", func(p *player) { p.duringCalls(movedName(p)) }},
	{"refusal", playRefusal},
	{"late start", playLateStart},
	{"errors", playErrors},
	{"freeze", playFreeze},
	{"dead connections", playDeadConnections},
	{"odd responses", playOddResponses},
	{"login", playLogin},
}

// episodeFor deals the episodes like cards, so that all are played before any is repeated.
func episodeFor(seed uint64, number int) episode {
	deck := rand.New(rand.NewPCG(^seed, uint64(number/len(episodes)))).Perm(len(episodes))
	return episodes[deck[number%len(episodes)]]
}

// abruptClose is also how a restart looks, if the new server listens at once.
func abruptClose(p *player) (string, func()) {
	verb := oneOf(p, "closes", "resets")
	return "the server " + verb + " its connections", func() { p.origin.closeConns(verb == "resets") }
}

func gracefulRestart(p *player) (string, func()) {
	return "the server drains its connections, and a new one accepts", func() {
		p.origin.drain()
		p.origin.startServers()
	}
}

// movedName is a rollout of a headless Service.
func movedName(p *player) (string, func()) {
	verb := oneOf(p, "drains", "drains", "crashes")
	return "the name moves to a new address, and the old server " + verb, func() {
		o := p.origin
		next := originAddresses[0]
		if o.address == next {
			next = originAddresses[1]
		}
		// The old server ends last, so that whoever notices finds the new one.
		old := &origin{httpSocket: o.httpSocket, grpcSocket: o.grpcSocket, listeners: o.listeners, http: o.http, grpc: o.grpc}
		o.start(next)
		p.pod.pointNameAt(next)
		old.refuse()
		if verb == "drains" {
			old.drain()
		} else {
			o.closeConns(false)
		}
	}
}

func playCrossedClose(p *player) {
	p.event("the server will close each open connection as its next request arrives", func() {
		for _, conn := range p.origin.openConns() {
			conn.expired.Store(true)
		}
	})
}

func stopOrigin(p *player) {
	p.event("the server stops, and connections are refused", func() {
		p.origin.refuse()
		p.origin.closeConns(false)
	})
}

func startOrigin(p *player) {
	p.event("the server starts", func() { p.origin.start(p.origin.address) })
}

func playRefusal(p *player) {
	stopOrigin(p)
	for range oneOf(p, 1, 2, 4) {
		p.callTogether(p.plan(p.clients, "/call"), func() {})
	}
	startOrigin(p)
	p.awaitRecovery()
}

// linkerd2#6525
func playLateStart(p *player) {
	stopOrigin(p)
	p.callTogether(p.plan(p.only(plainGRPC), "/wait-for-ready", func(c *plannedCall) { c.waitForReady = true }), func() {
		time.Sleep(oneOf(p, 100*time.Millisecond, time.Second))
		startOrigin(p)
	})
	p.awaitRecovery()
}

// playErrors may fail enough calls to open breakers, and to make the agent ask callers to reconnect.
func playErrors(p *player) {
	p.event("the server answers 503", func() { p.origin.failing.Store(true) })
	for range oneOf(p, 1, 4, 12) {
		p.callTogether(p.plan(p.clients, "/call"), func() {})
	}
	p.event("the server is well again", func() { p.origin.failing.Store(false) })
	p.awaitRecovery()
}

// playFreeze is a pause that is shorter than any timeout.
func playFreeze(p *player) {
	p.event("the server freezes", p.origin.frozen.shut)
	p.callTogether(p.plan(p.clients, "/call"), func() {
		pause := oneOf(p, 200*time.Millisecond, 1200*time.Millisecond)
		time.Sleep(pause)
		p.event("the server thaws after "+pause.String(), p.origin.frozen.open)
	})
}

// playDeadConnections freezes one pod behind a Service for good. Clients get away from it by
// a timeout, which closes an HTTP/1 connection, or by a PING that gets no answer.
func playDeadConnections(p *player) {
	dead := p.origin.openConns()
	p.event("the open connections freeze, and new ones work", func() {
		for _, conn := range dead {
			conn.frozen.shut()
		}
	})
	impatient := p.plan(p.only(keptHTTP1), "/call", func(c *plannedCall) { c.timeout = 500 * time.Millisecond })
	p.callTogether(append(impatient, p.plan(p.only(pingingH2C), "/call")...), func() {})
	p.awaitRecovery()
	p.callInTurn(p.only(keptHTTP1, oneShotHTTP1, pingingH2C), "/call")
	p.event("the frozen connections close", func() {
		for _, conn := range dead {
			_ = conn.Close()
		}
	})
}

func playOddResponses(p *player) {
	p.event("the next answer has early hints, a large cookie and trailers", func() {})
	p.callInTurn(p.only(keptHTTP1, oneShotHTTP1, plainH2C, pingingH2C), "/ornate")
	clients := p.only(keptHTTP1, oneShotHTTP1)
	for _, index := range p.random.Perm(len(oddResponses)) {
		odd := oddResponses[index]
		p.disconnect(clients)
		p.event("the next answer has "+odd.name, func() {})
		p.callInTurn(clients, "/odd", withQuery("odd", strconv.Itoa(index)), func(c *plannedCall) {
			if !odd.hasBody() {
				c.want = "204 "
			}
		})
		p.callInTurn(clients, "/call")
	}
}

// playLogin binds a session to each connection. An error in between must not end it.
func playLogin(p *player) {
	p.callInTurn(p.clients, "/login")
	p.callInTurn(p.clients, "/account")
	p.callInTurn(p.clients, "/busy")
	p.callTogether(p.plan(p.clients, "/account"), func() {})
}
