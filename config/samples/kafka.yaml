# Kafka, with brokers that share an address and differ in port, as behind one
# load balancer. List every port that the brokers advertise. Each has its own
# breaker, so a dead broker spares the others.
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata:
  name: kafka
spec:
  selector:
    matchLabels: {app: orders}
  dependencies:
  - name: kafka
    host: 10.96.0.9   # or a name; in the cluster, service: {name: kafka-brokers}
    ports: [9092, 9093, 9094]
    protocol: TCP
