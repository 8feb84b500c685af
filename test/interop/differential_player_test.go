//go:build linux

package interop

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// record is an event, or a call and how it went.
type record struct {
	Episode int
	Client  string // empty for an event
	What    string
	Got     string
	OK      bool
	// Exempt marks a call that has so short a timeout that it may fail for that alone.
	Exempt bool
	// Meanwhile marks an event that happened during the calls before it.
	Meanwhile bool
}

// player plays episodes in one pod. What it does depends on the seed and never on how a
// call went, so every pod's records match line for line.
type player struct {
	pod     *pod
	origin  *origin
	clients []*realClient
	episode int
	random  *rand.Rand
	records []record
}

func (p *player) play(seed uint64, number int) {
	p.episode = number
	p.random = rand.New(rand.NewPCG(seed, uint64(number)))
	// Every client begins with a new connection or none, so a difference does not spread
	// to later episodes. Only what the agent has learnt carries over.
	p.disconnect(p.clients)
	p.callInTurn(p.clients, "/call")
	if p.random.IntN(3) == 0 {
		p.disconnect(p.shuffled(p.clients)[:len(p.clients)/2])
	}
	episodeFor(seed, number).play(p)
	p.callInTurn(p.clients, "/call")
	p.callInTurn(p.clients, "/call")
}

// event does something to the origin, and waits until all have had the chance to notice.
func (p *player) event(what string, do func()) {
	p.records = append(p.records, record{Episode: p.episode, What: what})
	do()
	p.pod.settle()
}

func (p *player) disconnect(clients []*realClient) {
	for _, client := range clients {
		p.records = append(p.records, record{Episode: p.episode, Client: client.name, What: "drops its connections"})
		client.disconnect()
	}
	p.pod.settle()
}

func (p *player) only(kinds ...clientKind) []*realClient {
	return slices.DeleteFunc(slices.Clone(p.clients), func(c *realClient) bool { return !slices.Contains(kinds, c.kind) })
}

func (p *player) shuffled(clients []*realClient) []*realClient {
	clients = slices.Clone(clients)
	p.random.Shuffle(len(clients), func(i, j int) { clients[i], clients[j] = clients[j], clients[i] })
	return clients
}

func oneOf[T any](p *player, choices ...T) T { return choices[p.random.IntN(len(choices))] }

// plannedCall is a call that has its place in the records.
type plannedCall struct {
	order
	client *realClient
	index  int // in the records, and the call's id
	query  url.Values
	want   string
}

// callOption changes a call before it is made.
type callOption func(*plannedCall)

func withQuery(key, value string) callOption { return func(c *plannedCall) { c.query.Set(key, value) } }

const callTimeout = 10 * time.Second

// plan gives each client a GET or a POST of random size, in random order.
func (p *player) plan(clients []*realClient, path string, options ...callOption) []plannedCall {
	var calls []plannedCall
	for _, client := range p.shuffled(clients) {
		c := plannedCall{client: client, index: len(p.records)}
		c.method = oneOf(p, http.MethodGet, http.MethodPost)
		c.timeout = callTimeout
		if c.method == http.MethodPost {
			c.upload = oneOf(p, 10, 10, 5*rig.KiB, 200*rig.KiB)
		}
		padding := oneOf(p, 0, 0, 5*rig.KiB, 200*rig.KiB)
		id := strconv.Itoa(c.index)
		c.query = url.Values{"id": {id}, "caller": {client.name}, "padding": {strconv.Itoa(padding)}}
		c.want = "200 " + answerBody(id, c.upload, padding)
		for _, option := range options {
			option(&c)
		}
		c.target = path + "?" + c.query.Encode()
		what := fmt.Sprintf("%s %s, %d bytes up and %d down", c.method, path, c.upload, padding)
		if c.timeout < callTimeout {
			what += ", within " + c.timeout.String()
		}
		p.records = append(p.records, record{Episode: p.episode, Client: client.name, What: what, Exempt: c.timeout < callTimeout})
		calls = append(calls, c)
	}
	return calls
}

func (p *player) note(c plannedCall, got string) {
	r := &p.records[c.index]
	r.OK = got == c.want
	r.Got = fmt.Sprintf("%.300s", got)
}

// callInTurn has the clients make a call each, one after another.
func (p *player) callInTurn(clients []*realClient, path string, options ...callOption) {
	for _, c := range p.plan(clients, path, options...) {
		p.note(c, c.client.call(c.order))
	}
	p.pod.settle()
}

// callTogether starts the calls at once, runs meanwhile, and waits for them. If they ask to
// be held, meanwhile runs when each has reached the origin or has ended.
func (p *player) callTogether(calls []plannedCall, meanwhile func()) {
	p.origin.held.shut()
	answers := make([]string, len(calls))
	var running sync.WaitGroup
	for i, c := range calls {
		running.Go(func() {
			answers[i] = c.client.call(c.order)
			p.origin.waiting.Store(c.query.Get("id"), nil)
		})
	}
	for _, c := range calls {
		rig.Eventually(p.pod.t, func() error {
			if _, arrived := p.origin.waiting.Load(c.query.Get("id")); c.query.Has("hold") && !arrived {
				return fmt.Errorf("%s's call has neither arrived nor ended", c.client.name)
			}
			return nil
		})
	}
	p.pod.settle()
	began := len(p.records)
	meanwhile()
	for i := began; i < len(p.records); i++ {
		p.records[i].Meanwhile = true
	}
	p.origin.held.open()
	running.Wait()
	for i, c := range calls {
		p.note(c, answers[i])
	}
	p.pod.settle()
}

// duringCalls plays an event while every client waits for a head, or for the rest of a body.
func (p *player) duringCalls(what string, do func()) {
	part := oneOf(p, "head", "head", "body")
	p.callTogether(p.plan(p.clients, "/call", withQuery("hold", part)), func() {
		p.event(fmt.Sprintf("before the %s has come, %s", part, what), do)
	})
}

// awaitRecovery follows an outage. A breaker may have opened, and may take a second to find
// that the outage is over. A gRPC channel, too, waits before it dials again.
func (p *player) awaitRecovery() {
	p.event("a second passes", func() { time.Sleep(time.Second) })
}
