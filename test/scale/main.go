// Command scale measures the control plane: the operator's own binary, a real API
// server, and simulated agents that use the real stream client. It runs a tenth
// of the size first, to show how each figure grows.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/breakwater-dev/breakwater/internal/render"
)

func main() {
	policies := flag.Int("policies", 1000, "the number of policies at full size, each with five agents")
	services := flag.Int("services", render.MaxServices, "the number of Services in one more policy, at either size")
	binary := flag.String("operator", "bin/breakwater-operator", "the operator's executable")
	flag.Parse()
	ctrl.SetLogger(logr.Discard())
	if err := run(*binary, *policies, *services); err != nil {
		log.Fatal(err)
	}
}

func run(binary string, policies, services int) error {
	if policies < 10 {
		return errors.New("-policies must be at least 10")
	}
	if services < 1 || services > render.MaxServices {
		return fmt.Errorf("-services must be from 1 to %d", render.MaxServices)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	sizes := []int{policies / 10, policies}
	var columns [][]figure
	for _, size := range sizes {
		figures, err := measure(ctx, binary, size, services)
		if err != nil {
			return fmt.Errorf("with %d policies: %w", size, err)
		}
		columns = append(columns, figures)
	}
	return report(os.Stdout, sizes, columns)
}
