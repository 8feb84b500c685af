//go:build linux

// Command bench measures the agent beside other proxies, and the library beside
// other libraries, and prints Markdown tables. It exits 1 if a target is missed.
//
// Each proxy is pinned to one core, and this program, which is both the callers
// and the origin, to another. The proxies take turns, and a result is the median
// of the rounds' ratios, because only a ratio within one run carries over to
// another machine. As root, everything runs in a network namespace with no route
// out, and capture is measured too.
//
// Run it with hack/bench.sh, which gets the programs that it needs.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// The program starts itself again to be pinned and isolated, and says so in these variables.
const coresVariable, isolatedVariable = "BENCH_CORES", "BENCH_ISOLATED"

// bench is what every measure shares.
type bench struct {
	options
	report
	proxyCore, allCores string
	// isolated is whether this process has network and mount namespaces of its own.
	isolated bool
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) == 4 && os.Args[1] == relayCommand {
		return relay(os.Args[2], os.Args[3])
	}
	o, err := parseOptions(flag.CommandLine, os.Args[1:])
	if err != nil {
		return err
	}
	if len(o.agents) == 1 && o.agents[0].binary == "" {
		binary, err := rig.AgentBinary()
		if err != nil {
			return err
		}
		o.agents = []contender{agent("agent", binary)}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	b := &bench{options: o, report: report{out: os.Stdout}, allCores: os.Getenv(coresVariable), isolated: os.Getenv(isolatedVariable) == "true"}
	if b.allCores != "" {
		return b.measureProxies(ctx)
	}
	if b.holdFor > 0 {
		return startPinned(ctx)
	}
	if err := b.printHeading(ctx); err != nil {
		return err
	}
	if !slices.Equal(b.measures, []string{"library"}) {
		err = startPinned(ctx)
	}
	if slices.Contains(b.measures, "library") && ctx.Err() == nil {
		b.measureLibrary(ctx)
	}
	return errors.Join(err, b.err())
}

// startPinned runs this program again on the first core, and isolated if it may.
func startPinned(ctx context.Context) error {
	cores, err := allowedCores()
	if err == nil && len(cores) < 2 {
		err = errors.New("two cores are needed")
	}
	self, selfErr := os.Executable()
	// Rendering builds the plugin, which may need every core and the network.
	_, renderErr := rig.Policy{Dependencies: []rig.Dependency{{Port: 80}}}.Render(ctx)
	if err := errors.Join(err, selfErr, renderErr); err != nil {
		return err
	}
	isolated := canIsolate(ctx)
	cmd := exec.CommandContext(ctx, "taskset", slices.Concat([]string{"--cpu-list", cores[0], self}, os.Args[1:])...)
	cmd.Env = append(os.Environ(), coresVariable+"="+strings.Join(cores, ","), fmt.Sprint(isolatedVariable, "=", isolated))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if isolated {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
		cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS // for a resolv.conf of its own
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("measure the proxies: %w", err)
	}
	return nil
}

func (b *bench) measureProxies(ctx context.Context) error {
	debug.SetGCPercent(400) // the callers and the origin should keep up with a proxy
	b.proxyCore = b.allCores[strings.LastIndexByte(b.allCores, ',')+1:]
	if b.isolated {
		if err := prepareNamespace(ctx); err != nil {
			return err
		}
	}
	if b.holdFor > 0 {
		return b.hold(ctx)
	}
	measures := map[string]func(context.Context){
		"cpu": b.measureCPU, "latency": b.measureLatency, "connections": b.measureConnections, "idle": b.measureIdle, "start": b.measureStart,
	}
	for _, name := range b.measures {
		if measure := measures[name]; measure != nil && ctx.Err() == nil {
			measure(ctx)
		}
	}
	return cmp.Or(ctx.Err(), b.err())
}

func (b *bench) printHeading(ctx context.Context) error {
	processor, _ := procField("/proc/cpuinfo", "model name") // not every architecture names it
	facts := []string{fmt.Sprintf("%s, %d cores", cmp.Or(processor, runtime.GOARCH), runtime.NumCPU()), runtime.Version()}
	for _, c := range b.rivals {
		if c.version == nil {
			continue
		}
		banner, err := exec.CommandContext(ctx, c.version[0], c.version[1:]...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("install %s, or leave it out with -proxies: %w", c.name, err)
		}
		facts = append(facts, fmt.Sprintf("%s %s", c.name, regexp.MustCompile(`\d+\.\d+\.\d+`).Find(banner)))
	}
	fmt.Fprintln(b.out, strings.Join(facts, "; ")+".")
	return nil
}

// withHAProxy returns the agents, and HAProxy unless it was left out.
func (b *bench) withHAProxy() []contender {
	return slices.DeleteFunc(slices.Concat(b.agents, b.rivals), func(c contender) bool { return c.binary == "" && c.name != haproxy })
}

// label names a row, and its agent if there are several.
func (b *bench) label(row string, a contender) string {
	if len(b.agents) > 1 {
		return fmt.Sprintf("%s (%s)", row, a.name)
	}
	return row
}

func code(text string) string { return "`" + text + "`" }
