//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

type testService struct {
	testpb.UnimplementedTestServiceServer
}

func (testService) UnaryCall(context.Context, *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	return &testpb.SimpleResponse{Hostname: podName}, nil
}

func newGRPCServer() *grpc.Server {
	server := grpc.NewServer()
	testpb.RegisterTestServiceServer(server, testService{})
	return server
}

func serveGRPC(server *grpc.Server) error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", fmt.Sprint(":", remote.GRPCPort))
	if err != nil {
		return err
	}
	return server.Serve(listener)
}

func newGRPCCaller(request remote.StartLoad) (caller, error) {
	conn, err := grpc.NewClient(request.GRPCTarget,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDisableServiceConfig(), // which it would look for in DNS
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`))
	if err != nil {
		return caller{}, err
	}
	client := testpb.NewTestServiceClient(conn)
	return caller{call: func() remote.Outcome { return callGRPC(client) }, close: func() { _ = conn.Close() }}, nil
}

func callGRPC(client testpb.TestServiceClient) remote.Outcome {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	began := time.Now()
	answer, err := client.UnaryCall(ctx, &testpb.SimpleRequest{})
	if err != nil {
		return remote.Outcome{Err: err.Error(), Took: time.Since(began)}
	}
	return remote.Outcome{Status: http.StatusOK, Took: time.Since(began), Pod: answer.GetHostname()}
}
