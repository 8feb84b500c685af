//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

type testService struct {
	testpb.UnimplementedTestServiceServer
	dependency *dependency
}

func (s testService) UnaryCall(_ context.Context, request *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	id := string(request.GetPayload().GetBody())
	if id != "" && s.dependency.arrive(id) == 1 {
		return nil, status.Error(codes.Unavailable, "the first call with each id fails")
	}
	return &testpb.SimpleResponse{Hostname: podName}, nil
}

func newGRPCServer(d *dependency) *grpc.Server {
	server := grpc.NewServer()
	testpb.RegisterTestServiceServer(server, testService{dependency: d})
	return server
}

func serveGRPC(server *grpc.Server) error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", fmt.Sprint(":", remote.GRPCPort))
	if err != nil {
		return err
	}
	return server.Serve(listener)
}

func dialGRPC(target string) (*grpc.ClientConn, error) {
	return grpc.NewClient(target,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDisableServiceConfig(), // which it would look for in DNS
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`))
}

func newGRPCCaller(request remote.StartLoad) (caller, error) {
	conn, err := dialGRPC(request.GRPCTarget)
	if err != nil {
		return caller{}, err
	}
	client := testpb.NewTestServiceClient(conn)
	return caller{call: func() remote.Outcome { return callGRPC(client, "") }, close: func() { _ = conn.Close() }}, nil
}

func callGRPCOnce(target, id string) remote.Outcome {
	conn, err := dialGRPC(target)
	if err != nil {
		return remote.Outcome{Err: err.Error()}
	}
	defer conn.Close()
	return callGRPC(testpb.NewTestServiceClient(conn), id)
}

func callGRPC(client testpb.TestServiceClient, id string) remote.Outcome {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	began := time.Now()
	answer, err := client.UnaryCall(ctx, &testpb.SimpleRequest{Payload: &testpb.Payload{Body: []byte(id)}})
	if err != nil {
		return remote.Outcome{Err: err.Error(), Took: time.Since(began)}
	}
	return remote.Outcome{Status: http.StatusOK, Took: time.Since(began), Pod: answer.GetHostname()}
}
