//go:build linux

// App is the program in the real-pod suite's pods. It knows nothing of the agent,
// and plays caller, dependency and name server as package remote describes.
//
//	app              serve
//	app get URL      make one call, and fail unless it gets 200
//	app grpc TO ID   make one gRPC call, and fail unless it succeeds
//	app mesh-init    redirect the pod's connections as a service mesh does
//	app mesh-proxy   relay those connections
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	grpcdns "google.golang.org/grpc/resolver/dns"

	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

var podName, _ = os.Hostname()

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 0:
		err = serve()
	case len(args) == 2 && args[0] == "get":
		err = failureOf(callOnce(remote.Call{URL: args[1]}))
	case len(args) == 3 && args[0] == "grpc":
		err = failureOf(callGRPCOnce(args[1], args[2]))
	case args[0] == "mesh-init":
		err = redirectToMesh()
	case args[0] == "mesh-proxy":
		err = acceptEach(remote.MeshPort, relayAsMesh)
	default:
		err = fmt.Errorf("unknown arguments %q", args)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func failureOf(outcome remote.Outcome) error {
	if outcome.Status != http.StatusOK {
		return fmt.Errorf("%+v", outcome)
	}
	return nil
}

func serve() error {
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	// By default a gRPC channel looks a name up at most every 30 s, which outlasts a rollout.
	grpcdns.SetMinResolutionInterval(time.Second)
	dependency, loads, dns := &dependency{arrivals: map[string]int{}}, &loads{}, &nameServer{}

	control := http.NewServeMux()
	handle(control, func(c remote.Call) (remote.Outcome, error) { return callOnce(c), nil })
	handle(control, dial)
	handle(control, dependency.count)
	handle(control, dependency.misbehave)
	handle(control, offer)
	handle(control, loads.start)
	handle(control, loads.read)
	handle(control, dns.set)
	handle(control, signalAgent)

	server := &http.Server{Addr: fmt.Sprint(":", remote.HTTPPort), Handler: dependency, Protocols: &http.Protocols{}}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)

	rpcServer := newGRPCServer(dependency)

	failed := make(chan error, 5)
	go func() { failed <- serveGRPC(rpcServer) }()
	go func() { failed <- server.ListenAndServe() }()
	go func() { failed <- http.ListenAndServe(fmt.Sprint(":", remote.ControlPort), control) }()
	go func() { failed <- acceptEach(remote.TCPPort, greet) }()
	if roots, err := os.ReadFile(remote.SecretDir + "/ca.crt"); err == nil {
		go func() { failed <- serveMutualTLS(dependency, roots) }()
	}
	select {
	case err := <-failed:
		return err
	case <-terminated.Done():
		var stopping sync.WaitGroup
		defer stopping.Wait()
		stopping.Go(rpcServer.GracefulStop)
		return server.Shutdown(context.Background())
	}
}

func serveMutualTLS(handler http.Handler, roots []byte) error {
	config := &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	config.ClientCAs.AppendCertsFromPEM(roots)
	server := &http.Server{Addr: fmt.Sprint(":", remote.HTTPSPort), Handler: handler, TLSConfig: config}
	return server.ListenAndServeTLS(remote.SecretDir+"/tls.crt", remote.SecretDir+"/tls.key")
}

func handle[R remote.Request[A], A any](mux *http.ServeMux, do func(R) (A, error)) {
	mux.HandleFunc("POST "+remote.Path[R](), func(w http.ResponseWriter, r *http.Request) {
		var request R
		var answer A
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil {
			answer, err = do(request)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
}

func acceptEach(port int, serve func(*net.TCPConn)) error {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // such sockets lack SO_ORIGINAL_DST
	listener, err := config.Listen(context.Background(), "tcp", fmt.Sprint(":", port))
	if err != nil {
		return err
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return errors.Join(err, listener.Close())
		}
		go func() {
			defer conn.Close()
			serve(conn.(*net.TCPConn))
		}()
	}
}
