package interop

import (
	"database/sql"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	asTCP        = "protocol: TCP"
	queryTimeout = "timeouts: {response: 1s}"
	// rest outlasts that timeout.
	rest = 2 * time.Second

	queriesCut      = `breakwater_timeouts_total{timeout="response"}`
	queriesObserved = `breakwater_observed_total{error="timeout"}`
)

// withQueryTimeout runs test in each mode, and wants no timeout to be counted or observed.
func withQueryTimeout(t *testing.T, d database, test func(t *testing.T, port rig.Port, a *rig.Agent)) {
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		port, a := mode.Reach(t, d.port, asTCP, queryTimeout)
		test(t, port, a)
		if a != nil {
			rig.Equal(t, "timeouts", a.Metric(queriesCut)+a.Metric(queriesObserved), 0)
		}
	})
}

// wantTimeoutOff wants status to say whether the query timeout is off. The agent may be nil.
func wantTimeoutOff(t *testing.T, a *rig.Agent, off bool) {
	t.Helper()
	if a != nil {
		a.AwaitDependency(fmt.Sprint("a timeout that is off: ", off), func(d agentconfig.DependencyState) bool {
			return strings.Contains(d.Problem, "timeouts.response is off") == off
		})
	}
}

func TestPsqlReachesItsSecondHost(t *testing.T) {
	t.Parallel()
	b := newPostgres(t)
	b.start(t)
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		down, _ := mode.Reach(t, rig.FreePort(t), asTCP)
		up, _ := mode.Reach(t, b.port, asTCP)
		url := "postgres://shop@" + down.Addr() + "," + up.Addr() + "/postgres"
		for try := range 8 {
			out, err := psql(t, url, b.ping).CombinedOutput()
			// The agent learns from the first that the host is down.
			if err != nil && (try > 0 || mode == rig.Direct) {
				t.Errorf("try %d: %v\n%s", try, err, out)
			}
		}
	})
}

// openMariaDB returns one connection, which nothing replaces if it breaks.
func openMariaDB(t *testing.T, port rig.Port, options string) *sql.Conn {
	t.Helper()
	db, err := sql.Open("mysql", "root@tcp("+port.Addr()+")/test?"+options)
	rig.Check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	conn, err := db.Conn(t.Context())
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func execute(t *testing.T, conn *sql.Conn, statement string, args ...any) {
	t.Helper()
	_, err := conn.ExecContext(t.Context(), statement, args...)
	rig.Check(t, err)
}

func number(t *testing.T, conn *sql.Conn, query string, args ...any) (n int) {
	t.Helper()
	rig.Check(t, conn.QueryRowContext(t.Context(), query, args...).Scan(&n))
	return n
}

// pause is a reader that takes a rest, and has nothing to say.
type pause struct{}

func (pause) Read([]byte) (int, error) {
	time.Sleep(rest)
	return 0, io.EOF
}

// patroni#820
func TestMariaDBTransactionSurvivesARest(t *testing.T) {
	t.Parallel()
	d := newMariaDB(t)
	d.start(t)
	for options, hidden := range map[string]bool{"tls=false": false, "tls=skip-verify": true, "compress=true": true} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			withQueryTimeout(t, d, func(t *testing.T, port rig.Port, a *rig.Agent) {
				// So small a packet has a long argument sent as long data.
				conn := openMariaDB(t, port, options+"&maxAllowedPacket=4096&multiStatements=true")
				execute(t, conn, "CREATE TEMPORARY TABLE orders (note TEXT); BEGIN; SELECT NULL, ''; DO 1")
				execute(t, conn, "INSERT INTO orders VALUES (?)", strings.Repeat("x", 10000))
				rig.Equal(t, "a prepared query", number(t, conn, "SELECT LENGTH(note) + ? FROM orders", 1), 10001)
				time.Sleep(rest)

				mysql.RegisterReaderHandler(port.String()+options, func() io.Reader {
					return io.MultiReader(strings.NewReader(strings.Repeat("row\n", 1000)), pause{}, strings.NewReader("last\n"))
				})
				execute(t, conn, "LOAD DATA LOCAL INFILE 'Reader::"+port.String()+options+"' INTO TABLE orders")
				execute(t, conn, "SELECT seq, NULL FROM seq_1_to_1000 WHERE seq > ?", 0) // the packets' numbers wrap
				time.Sleep(rest)
				execute(t, conn, "COMMIT")
				rig.Equal(t, "rows", number(t, conn, "SELECT COUNT(*) FROM orders"), 1002)
				wantTimeoutOff(t, a, hidden)
			})
		})
	}
}

func TestPostgresSurvivesMessagesThatHaveNoAnswer(t *testing.T) {
	t.Parallel()
	d := postgresWith(t, "ssl=on")
	d.start(t)
	for sslmode, hidden := range map[string]bool{"disable": false, "require": true} {
		t.Run("COPY with sslmode "+sslmode, func(t *testing.T) {
			t.Parallel()
			withQueryTimeout(t, d, func(t *testing.T, port rig.Port, a *rig.Agent) {
				cmd := psql(t, postgresURL(port)+"?sslmode="+sslmode,
					"CREATE TEMP TABLE orders (note text)", "COPY orders FROM STDIN", "SELECT count(*) FROM orders")
				// More than a pipe holds, so that the pause comes after psql has sent some.
				cmd.Stdin = io.MultiReader(strings.NewReader(strings.Repeat(strings.Repeat("x", 99)+"\n", 2000)), pause{})
				rig.Equal(t, "rows", output(t, cmd), "2000")
				wantTimeoutOff(t, a, hidden)
			})
		})
	}
	t.Run("a pipeline with no Sync yet", func(t *testing.T) {
		t.Parallel()
		withQueryTimeout(t, d, func(t *testing.T, port rig.Port, _ *rig.Agent) {
			// libpq sends a pipeline's queries early once they fill 64 KiB.
			script := filepath.Join(t.TempDir(), "pipeline.sql")
			long := "SELECT length('" + strings.Repeat("x", 100_000) + "');\n"
			rig.Check(t, os.WriteFile(script, []byte("\\startpipeline\n"+long+long+"\\sleep 2 s\n\\endpipeline\n\\sleep 2 s\nSELECT 1;\n"), 0o600))
			output(t, command(t, "pgbench", "--no-vacuum", "--protocol=extended", "--transactions=1", "--file", script, postgresURL(port)+"?sslmode=disable"))
		})
	})
}

func TestPostgresStandbyFeedbackNeedsNoAnswer(t *testing.T) {
	t.Parallel()
	d := newPostgres(t)
	d.start(t)
	withQueryTimeout(t, d, func(t *testing.T, port rig.Port, _ *rig.Agent) {
		name := "standby" + port.String()
		replies := func() string {
			return output(t, d.client(d.port, "SELECT reply_time FROM pg_stat_replication WHERE application_name = '"+name+"'"))
		}
		seen := map[string]bool{"": true}
		serve(t, command(t, "pg_receivewal", "--no-loop", "--no-sync", "--status-interval=2", "--directory", t.TempDir(),
			"--dbname", postgresURL(port)+"?application_name="+name), func() error {
			seen[replies()] = true
			if len(seen) <= 3 {
				return fmt.Errorf("the server has had only the reports %v", seen)
			}
			return nil
		})
	})
}

func TestRedisReplicaAcknowledgementsNeedNoAnswer(t *testing.T) {
	t.Parallel()
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		primary, replica := newRedis(t), newRedis(t)
		primary.start(t)
		// A replica acknowledges each second, so the timeout must be shorter.
		port, a := mode.Reach(t, primary.port, asTCP, "timeouts: {response: 800ms}")
		replica.start(t)
		rig.Check(t, primary.answers(primary.port, "CONFIG SET repl-diskless-sync-delay 0", "OK"))
		rig.Check(t, replica.answers(replica.port, "REPLICAOF 127.0.0.1 "+port.String(), "OK"))
		rig.Check(t, primary.answers(primary.port, "SET order 7", "OK"))
		rig.Eventually(t, func() error { return replica.answers(replica.port, "GET order", "7") })
		time.Sleep(2 * rest)
		if stats := output(t, primary.client(primary.port, "INFO stats")); !strings.Contains(stats, "sync_full:1\r") || !strings.Contains(stats, "sync_partial_ok:0\r") {
			t.Errorf("the replica had to connect again:\n%s", stats)
		}
		if a != nil {
			rig.Equal(t, "timeouts", a.Metric(queriesCut)+a.Metric(queriesObserved), 0)
		}
	})
}

// The server has fewer connections than there are queries. They come five at a time, to
// keep the test short.
func TestSlowPostgresQueriesDoNotFillTheServer(t *testing.T) {
	t.Parallel()
	const rounds, together = 5, 5
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		d := postgresWith(t, "max_connections=15")
		d.start(t)
		port, a := mode.Reach(t, d.port, asTCP, queryTimeout)
		query, answer := d.block(2)
		if mode == rig.Enforce {
			query, answer = d.block(600)
		}
		for range rounds {
			var running sync.WaitGroup
			for range together {
				running.Go(func() {
					err := d.answers(port, query, answer)
					if (err != nil) != (mode == rig.Enforce) || strings.Contains(fmt.Sprint(err), "too many clients") {
						t.Errorf("the query ended with %v", err)
					}
				})
			}
			running.Wait()
		}
		rig.Eventually(t, func() error {
			return d.answers(d.port, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'", "0")
		})
		switch mode {
		case rig.Enforce:
			a.AwaitMetric(queriesCut, rounds*together)
			awaitLines(t, a, rounds*together, "a query timed out", "asked the server to cancel it")
		case rig.Observe:
			a.AwaitMetric(queriesObserved, rounds*together)
			awaitLines(t, a, rounds*together, "would have timed out")
		case rig.Direct:
		}
	})
}

func awaitLines(t *testing.T, a *rig.Agent, want int, words ...string) {
	t.Helper()
	rig.Eventually(t, func() error {
		if got := len(a.LogLines(words...)); got != want {
			return fmt.Errorf("%d lines of the log hold %q, want %d", got, words, want)
		}
		return nil
	})
}

// The first result comes at once, so the server has spoken last while it works on the second.
func TestSIGTERMFinishesAMariaDBQueryAndClosesThePool(t *testing.T) {
	t.Parallel()
	d := newMariaDB(t)
	d.start(t)
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		port, a := mode.Reach(t, d.port, asTCP)
		number(t, openMariaDB(t, port, ""), "SELECT ?", 1) // it ends with a statement's close
		rows, err := openMariaDB(t, port, "multiStatements=true").QueryContext(t.Context(), "SELECT 1; SELECT SLEEP(5)")
		rig.Check(t, err)
		defer rows.Close()
		if a != nil {
			a.Signal(syscall.SIGTERM)
		}
		rig.Equal(t, "whether the second result came", rows.NextResultSet() && rows.Next(), true)
		rig.Check(t, rows.Err())
		if a != nil {
			rig.Check(t, a.Wait(10*time.Second))
		}
	})
}
