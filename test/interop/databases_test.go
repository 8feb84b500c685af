package interop

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
	// stopSignal is SIGINT if zero.
	stopSignal syscall.Signal
	// ping is a query whose answer is "pong".
	ping string
	// block returns a query that keeps the server silent for that long, and its answer.
	block func(seconds int) (query, answer string)
}

func newPostgres(t *testing.T) database {
	t.Helper()
	return postgresWith(t)
}

// certify puts a key and its certificate into the folder that as runs a program in.
func certify(t *testing.T, as func(*exec.Cmd) *exec.Cmd) {
	t.Helper()
	output(t, as(command(t, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=db.test", "-keyout", "server.key", "-out", "server.crt")))
}

// postgresWith takes settings such as "ssl=on".
func postgresWith(t *testing.T, settings ...string) database {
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
	certify(t, unprivileged)

	port := rig.FreePort(t)
	args := []string{"-D", ".", "-h", "127.0.0.1", "-p", port.String(), "-k", "", "-F"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	return database{
		port: port,
		server: func() *exec.Cmd {
			return unprivileged(command(t, "postgres", args...))
		},
		client: func(port rig.Port, query string) *exec.Cmd {
			return psql(t, postgresURL(port), query)
		},
		ping: "SELECT 'pong'",
		block: func(seconds int) (string, string) {
			return fmt.Sprintf("SELECT 'woke' FROM pg_sleep(%d)", seconds), "woke"
		},
	}
}

func postgresURL(port rig.Port) string { return "postgres://shop@" + port.Addr() + "/postgres" }

// psql runs commands in turn on one connection, and stops at an error.
func psql(t *testing.T, url string, commands ...string) *exec.Cmd {
	t.Helper()
	args := []string{"--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1"}
	for _, c := range commands {
		args = append(args, "--command", c)
	}
	return command(t, "psql", append(args, url)...)
}

// newMariaDB offers TLS, which its client here declines.
func newMariaDB(t *testing.T) database {
	t.Helper()
	port, dir := rig.FreePort(t), t.TempDir()
	inDir := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Dir = dir
		return cmd
	}
	program, err := filepath.EvalSymlinks(command(t, "mariadbd").Path)
	rig.Check(t, err)
	// Servers that share a folder for temporary tables delete each other's.
	common := []string{
		"--no-defaults", "--basedir=" + filepath.Dir(filepath.Dir(program)), "--datadir=" + dir + "/data", "--tmpdir=" + dir,
		"--skip-name-resolve", "--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M",
	}
	output(t, command(t, "mariadb-install-db", append(common, "--auth-root-authentication-method=normal")...))
	certify(t, inDir)
	return database{
		port: port,
		server: func() *exec.Cmd {
			// The user matters only to root, as which the server must be told to run.
			return command(t, "mariadbd", append(common, "--user=root", "--bind-address=127.0.0.1", "--port="+port.String(), "--socket=socket",
				"--ssl-cert="+dir+"/server.crt", "--ssl-key="+dir+"/server.key")...)
		},
		client: func(port rig.Port, query string) *exec.Cmd {
			return command(t, "mariadb", "--no-defaults", "--skip-ssl", "--host=127.0.0.1", "--port="+port.String(), "--user=root",
				"--batch", "--skip-column-names", "--execute", query, "test")
		},
		stopSignal: syscall.SIGTERM,
		ping:       "SELECT 'pong'",
		block:      func(seconds int) (string, string) { return fmt.Sprintf("SELECT SLEEP(%d)", seconds), "0" },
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
	return serveUntil(t, cmp.Or(d.stopSignal, syscall.SIGINT), d.server(), func() error { return d.answers(d.port, d.ping, "pong") })
}

func eachDatabase(t *testing.T, test func(*testing.T, database)) {
	t.Parallel()
	for name, create := range map[string]func(*testing.T) database{"PostgreSQL": newPostgres, "MariaDB": newMariaDB, "Redis": newRedis} {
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
