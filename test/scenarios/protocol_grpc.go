package main

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// overGRPC makes unary calls such as /shop.orders/show with grpc-go, which sends the
// caller's timeout along. It borrows the health service's messages, to need no generated code.
var overGRPC = protocol{name: "grpc", serve: serveGRPC, connect: connectGRPC, haproxy: "proto h2"}

const grpcPackage = "/shop."

// grpcCodes has the code for each status that a server gives.
var grpcCodes = map[int]codes.Code{
	http.StatusOK:                  codes.OK,
	http.StatusInternalServerError: codes.Internal,
	http.StatusBadGateway:          codes.Unknown,
	http.StatusServiceUnavailable:  codes.Unavailable,
	http.StatusGatewayTimeout:      codes.DeadlineExceeded,
}

func serveGRPC(ctx context.Context, s *stage, handle handler) (rig.Port, error) {
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var message health.HealthCheckRequest
		if err := stream.RecvMsg(&message); err != nil {
			return err
		}
		// Only connectGRPC calls this server, so all of these are there.
		method, _ := grpc.MethodFromServerStream(stream)
		id, _ := strconv.Atoi(metadata.ValueFromIncomingContext(stream.Context(), idHeader)[0])
		item, _ := strconv.Atoi(message.GetService())

		answer := handle(stream.Context(), request{id: id, operation: strings.TrimPrefix(method, grpcPackage), item: item})
		if answer != http.StatusOK {
			return status.Error(grpcCodes[answer], http.StatusText(answer))
		}
		return stream.SendMsg(&health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVING})
	}))
	return s.listen(ctx, 0, server.Serve, server.Stop)
}

func connectGRPC(s *stage, port rig.Port) (handler, error) {
	channel, err := grpc.NewClient("passthrough:///"+port.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	s.atEnd(func() { _ = channel.Close() })
	return func(ctx context.Context, r request) int {
		ctx = metadata.AppendToOutgoingContext(ctx, idHeader, strconv.Itoa(r.id))
		err := channel.Invoke(ctx, grpcPackage+r.operation, &health.HealthCheckRequest{Service: strconv.Itoa(r.item)}, new(health.HealthCheckResponse))
		for answer, code := range grpcCodes {
			if status.Code(err) == code {
				return answer
			}
		}
		return noAnswer
	}, nil
}
