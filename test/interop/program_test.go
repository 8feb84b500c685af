package interop

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

const noBreaker = "circuitBreaker: {disabled: true}"

// command prepares a program that ends with the test, and that knows of no
// proxy but the one that the test may give it.
func command(t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Fatalf("%v; hack/interop.sh gets what these tests need", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToLower(variable), "=")
		return strings.HasSuffix(name, "_proxy")
	})
	return cmd
}

// output runs cmd, which must succeed, and returns its trimmed stdout.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// serve runs a server until the test ends or stop is called.
func serve(t *testing.T, cmd *exec.Cmd, ready func() error) (stop func()) {
	t.Helper()
	return serveUntil(t, syscall.SIGINT, cmd, ready) // on SIGTERM, PostgreSQL waits for its clients
}

// serveUntil is serve for a server that the given signal stops.
func serveUntil(t *testing.T, signal syscall.Signal, cmd *exec.Cmd, ready func() error) (stop func()) {
	t.Helper()
	cmd.Cancel, cmd.WaitDelay = nil, 0 // it is stopped in good order below
	process, err := rig.StartServer(t.Context(), cmd, ready)
	rig.Check(t, err)
	stop = func() {
		process.Signal(signal)
		rig.Check(t, process.Wait(rig.Patience))
	}
	t.Cleanup(stop)
	return stop
}
