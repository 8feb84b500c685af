"""Makes one gRPC call to a method that does not exist, and prints its status."""
import sys

import grpc

try:
    grpc.insecure_channel(sys.argv[1]).unary_unary("/no.Such/Method")(b"", timeout=60)
except grpc.RpcError as error:
    print(error.code().name)
