# gRPC. Every call is a POST and any may be a stream, so deadlines and retries
# are granted method by method. Other methods get the built-in timeouts once they
# have proved to be unary. Each route and method has a breaker of its own.
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata:
  name: grpc
spec:
  selector:
    matchLabels: {app: search}
  dependencies:
  - name: catalog
    service: {name: catalog}
    port: 50051
    routes:
    - name: get-product
      match: {pathPrefix: /shop.Catalog/GetProduct}
      idempotent: true
      timeouts: {total: 2s}
      retry:
        grpcCodes: [Unavailable, ResourceExhausted]
    - name: watch-prices
      match: {pathPrefix: /shop.Catalog/WatchPrices}
      streaming: true
