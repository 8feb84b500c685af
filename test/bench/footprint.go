//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	maxIdleRSS       = 12 * rig.MiB
	maxConnectionRSS = 16 * rig.KiB
	maxIdleCores     = 0.002
	maxStart         = float64(100 * time.Millisecond)

	// With 1,000 Services. The memory is that of the worker and its supervisor.
	maxAllServicesCores   = 0.005
	maxAllServicesPrivate = 10 * rig.MiB

	idleConnections = 4000

	// These waits are multiples of -duration. By default a short watch spans whole
	// periods of the leases and the supervisor's checks. A long one also spans that
	// of the canaries, whose cost grows with the number of dependencies.
	settleTurns, shortWatchTurns, longWatchTurns = 8, 30, 150
)

// pods returns the least and the most that a pod's agent may be given.
func (b *bench) pods() (least, most shape) {
	least, most = shape{name: "1 dependency"}, shape{name: "100 dependencies, 256 routes", crowded: true}
	for _, s := range []*shape{&least, &most} {
		if b.isolated {
			s.entry = captured
		} else {
			s.name += ", no leases"
		}
	}
	return least, most
}

func (b *bench) measureConnections(ctx context.Context) {
	b.table("Memory per idle connection", fmt.Sprintf("The growth of RSS over %d connections that have each made one call.", idleConnections),
		"Shape", "Agent", "HAProxy", "Target")
	for _, s := range []shape{{name: "http1", down: small, conns: 1}, {name: "h2c", protocol: h2c, down: small, conns: 1}} {
		growth := map[string]series{}
		var failed error
		for _, c := range b.withHAProxy() {
			failed = errors.Join(failed, b.onStage(ctx, s, func(st *stage) error {
				each, err := b.connectionRSS(ctx, st, c)
				growth[c.name] = series{each}
				return err
			}))
		}
		if b.explain(code(s.name), failed); failed != nil {
			continue
		}
		for _, a := range b.agents {
			b.row(b.label(code(s.name), a), growth[a.name].cell(kibibytes), growth[haproxy].cell(kibibytes),
				b.judge(growth[a.name].median(), maxConnectionRSS, kibibytes))
		}
	}
}

func (b *bench) connectionRSS(ctx context.Context, st *stage, c contender) (float64, error) {
	p, err := c.start(ctx, st)
	if err != nil {
		return 0, err
	}
	before, err := resident(p.PID(), currentRSS)
	if err != nil {
		return 0, err
	}
	many := st.shape
	many.conns = idleConnections
	idle := newLoad(many, p.to)
	defer idle.close()
	if err := errors.Join(idle.connect(), sleep(ctx, 2*b.duration)); err != nil {
		return 0, err
	}
	after, err := resident(p.PID(), currentRSS)
	return (after - before) / idleConnections, err
}

func (b *bench) measureIdle(ctx context.Context) {
	b.table("At rest", "A supervisor and its worker on every core, with no operator, after one call and one scrape. CPU is that of both.",
		"Policy", "Watched for", "CPU", "Target", "Worker's RSS", "Target", "Of it private", "Supervisor's RSS", "Of it private", "Private in all", "Target")
	least, most := b.pods()
	// The worker takes one thread by itself, whatever the node has. The variable
	// overrides that, so it shows the worst that a large node could do.
	wide := least
	wide.name += ", `GOMAXPROCS=64`"
	type idlePod struct {
		shape
		threads string
		watch   time.Duration
	}
	pods := []idlePod{{least, "", shortWatchTurns * b.duration}, {wide, "64", shortWatchTurns * b.duration}, {most, "", longWatchTurns * b.duration}}
	if b.isolated {
		pods = append(pods, idlePod{shape{name: "`allServices`, 1,000 Services", allServices: true, entry: captured}, "", longWatchTurns * b.duration})
	}
	for _, pod := range pods {
		for _, a := range b.agents {
			label := b.label(pod.name, a)
			b.explain(label, b.onStage(ctx, pod.shape, func(st *stage) error {
				st.cores = b.allCores
				l, err := st.prepareAgent(ctx, a.binary, "supervise")
				if err != nil {
					return err
				}
				l.cmd.Env = append(os.Environ(), "GOMAXPROCS="+pod.threads)
				p, err := st.serveAgent(ctx, l)
				if err != nil {
					return err
				}
				return b.watchIdle(ctx, label, pod.shape, p.PID(), pod.watch)
			}))
		}
	}
}

func (b *bench) watchIdle(ctx context.Context, label string, s shape, supervisor int, d time.Duration) error {
	worker, err := childOf(supervisor)
	if err := errors.Join(err, sleep(ctx, settleTurns*b.duration)); err != nil {
		return err
	}
	spent, err := cpuSpent(func() error { return sleep(ctx, d) }, supervisor, worker)
	workerRSS, workerErr := resident(worker, currentRSS)
	workerPrivate, workerPrivateErr := resident(worker, privateRSS)
	supervisorRSS, supervisorErr := resident(supervisor, currentRSS)
	supervisorPrivate, supervisorPrivateErr := resident(supervisor, privateRSS)
	if err := errors.Join(err, workerErr, workerPrivateErr, supervisorErr, supervisorPrivateErr); err != nil {
		return err
	}
	cores := spent.Seconds() / d.Seconds()
	private := workerPrivate + supervisorPrivate
	var coresVerdict, rssVerdict, privateVerdict string
	if s.allServices {
		coresVerdict = b.judge(cores, maxAllServicesCores, millicores)
		privateVerdict = b.judge(private, maxAllServicesPrivate, mebibytes)
	} else {
		coresVerdict = b.judge(cores, maxIdleCores, millicores)
		rssVerdict = b.judge(workerRSS, maxIdleRSS, mebibytes)
	}
	b.row(label, d.String(), millicores(cores), coresVerdict, mebibytes(workerRSS), rssVerdict, mebibytes(workerPrivate),
		mebibytes(supervisorRSS), mebibytes(supervisorPrivate), mebibytes(private), privateVerdict)
	return nil
}

func (b *bench) measureStart(ctx context.Context) {
	b.table("Start", fmt.Sprintf("From starting the supervisor, on one core, to the answer to a call that the agent counted: medians of %d starts.", b.rounds),
		"Policy", "Time", "Target")
	least, most := b.pods()
	for _, s := range []shape{least, most} {
		for _, a := range b.agents {
			took, err := alternate([]int{b.rounds}, func(int) (float64, error) { return b.timeStart(ctx, s, a) })
			if b.explain(b.label(s.name, a), err); err == nil {
				starts := series(took[0])
				b.row(b.label(s.name, a), starts.withRange(milliseconds), b.judge(starts.median(), maxStart, milliseconds))
			}
		}
	}
}

func (b *bench) timeStart(ctx context.Context, s shape, a contender) (took float64, err error) {
	err = b.onStage(ctx, s, func(st *stage) error {
		l, err := st.prepareAgent(ctx, a.binary, "supervise")
		if err != nil {
			return err
		}
		began := time.Now()
		p, err := st.serveAgent(ctx, l)
		if err == nil {
			took = float64(p.firstAnswer.Sub(began))
		}
		return err
	})
	return took, err
}

func sleep(ctx context.Context, d time.Duration) error {
	rig.Sleep(ctx, d)
	return ctx.Err()
}
