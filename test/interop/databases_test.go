package interop

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// database is a real server, and its real client.
type database struct {
	port   rig.Port
	server func() *exec.Cmd
	client func(port rig.Port, query string) *exec.Cmd
	// ping is a query whose answer is "pong".
	ping string
	// block returns a query that keeps the server silent for that long, and its answer.
	block func(seconds int) (query, answer string)
}

func newPostgres(t *testing.T) database {
	t.Helper()
	dir, err := os.MkdirTemp("", "breakwater-postgres-") //nolint:usetesting // another user cannot reach t.TempDir
	rig.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	unprivileged := func(cmd *exec.Cmd) *exec.Cmd {
		const nobody = 65534
		if cmd.Dir = dir; os.Geteuid() == 0 { // PostgreSQL refuses to run as root
			rig.Check(t, os.Chown(dir, nobody, nobody))
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return cmd
	}
	output(t, unprivileged(command(t, "initdb", "--pgdata=.", "--username=shop", "--auth=trust", "--locale=C", "--no-sync")))

	port := rig.FreePort(t)
	return database{
		port: port,
		server: func() *exec.Cmd {
			return unprivileged(command(t, "postgres", "-D", ".", "-h", "127.0.0.1", "-p", port.String(), "-k", "", "-F"))
		},
		client: func(port rig.Port, query string) *exec.Cmd {
			return command(t, "psql", "--no-psqlrc", "--tuples-only", "--no-align", "--command", query, "postgres://shop@"+port.Addr()+"/postgres")
		},
		ping: "SELECT 'pong'",
		block: func(seconds int) (string, string) {
			return fmt.Sprintf("SELECT 'woke' FROM pg_sleep(%d)", seconds), "woke"
		},
	}
}

func newRedis(t *testing.T) database {
	t.Helper()
	port, dir := rig.FreePort(t), t.TempDir()
	return database{
		port: port,
		server: func() *exec.Cmd {
			return command(t, "redis-server", "--bind", "127.0.0.1", "--port", port.String(), "--dir", dir, "--save", "")
		},
		client: func(port rig.Port, query string) *exec.Cmd {
			return command(t, "redis-cli", append([]string{"--no-raw", "-h", "127.0.0.1", "-p", port.String()}, strings.Fields(query)...)...)
		},
		ping:  "ECHO pong",
		block: func(seconds int) (string, string) { return fmt.Sprint("BLPOP jobs ", seconds), "(nil)" },
	}
}

// answers returns nil if the client, calling port, gets want for query.
func (d database) answers(port rig.Port, query, want string) error {
	out, err := d.client(port, query).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", query, err, out)
	}
	if got, _, _ := strings.Cut(string(out), "\n"); strings.Trim(got, `"`) != want {
		return fmt.Errorf("%s: got %q, want %q", query, out, want)
	}
	return nil
}

func (d database) start(t *testing.T) (stop func()) {
	t.Helper()
	return serve(t, d.server(), func() error { return d.answers(d.port, d.ping, "pong") })
}

func eachDatabase(t *testing.T, test func(*testing.T, database)) {
	t.Parallel()
	for name, create := range map[string]func(*testing.T) database{"PostgreSQL": newPostgres, "Redis": newRedis} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, create(t))
		})
	}
}

func TestDatabaseWorksWhetherOrNotItIsDeclaredTCP(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		d.start(t)
		for _, protocol := range []string{"TCP", "HTTP"} {
			a := rig.Protect(t, d.port, "protocol: "+protocol)
			rig.Check(t, d.answers(a.Local, d.ping, "pong"))
			a.AwaitEnforcement(agentconfig.EnforcementConnections)
		}
	})
}

func TestBlockingReadSurvivesTheDefaultsButNotAQueryTimeout(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		d.start(t)
		query, answer := d.block(16) // the built-in total is 15 s
		a := rig.Protect(t, d.port, "protocol: TCP")
		rig.Check(t, d.answers(a.Local, query, answer))

		a.SetRules("protocol: TCP", "timeouts: {response: 2s}")
		if d.answers(a.Local, query, answer) == nil {
			t.Error("the query outlived its timeout")
		}
		a.AwaitMetric(`breakwater_timeouts_total{timeout="response"}`, 1)
		rig.Check(t, d.answers(a.Local, d.ping, "pong"))
	})
}

func TestDatabaseRestartCostsSecondsAndNotTheOpenTime(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		stop := d.start(t)
		for strategy, failuresToOpen := range map[string]int{"Adaptive": 20, "Classic": 5} {
			a := rig.Protect(t, d.port, "protocol: TCP", "profile: Database", "circuitBreaker: {strategy: "+strategy+"}")
			rig.Check(t, d.answers(a.Local, d.ping, "pong"))

			stop()
			for range failuresToOpen {
				if d.answers(a.Local, d.ping, "pong") == nil {
					t.Fatal("a stopped server answered")
				}
			}
			a.AwaitBreaker(agentconfig.BreakerOpen)

			stop = d.start(t)
			back := time.Now()
			rig.Eventually(t, func() error { return d.answers(a.Local, d.ping, "pong") })
			took := time.Since(back)
			t.Logf("%s: the first query succeeded %s after the server was back", strategy, took.Round(time.Millisecond))
			if took > 10*time.Second {
				t.Error("that is too near the 30 s for which a Classic breaker stays open")
			}
		}
	})
}
