//go:build e2e && linux

package clusters

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/breakwater-dev/breakwater/test/podnet"
	"github.com/breakwater-dev/breakwater/test/rig"
)

func TestKafkaWorksOverSeveralPortsAndOutlivesABroker(t *testing.T) {
	const host, topic, brokers, batch = "10.96.0.9", "orders", 3, 300
	addHost(t, netip.MustParseAddr(host))
	listen := func(network, address string) (listener net.Listener, err error) {
		_, port, _ := net.SplitHostPort(address)
		err = podnet.InWorld(func() (err error) {
			listener, err = new(net.ListenConfig).Listen(t.Context(), network, net.JoinHostPort(host, port))
			return err
		})
		return listener, err
	}
	eachWay(t, "kafka.yaml", func(t *testing.T, a *rig.Agent) {
		cluster, err := kfake.NewCluster(kfake.Ports(9092, 9093, 9094), kfake.ListenFn(listen), kfake.SeedTopics(brokers, topic))
		rig.Check(t, err)
		defer cluster.Close()
		for broker := range int32(brokers) {
			rig.Check(t, cluster.MoveTopicPartition(topic, broker, broker))
		}
		client, err := kgo.NewClient(kgo.SeedBrokers(host+":9092"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ConsumeTopics(topic), kgo.ConsumerGroup("shipping"))
		rig.Check(t, err)
		defer client.Close()

		ctx, cancel := context.WithTimeout(t.Context(), 4*rig.Patience)
		defer cancel()
		received := map[[2]int64]bool{} // by partition and offset
		exchange := func() {
			t.Helper()
			var records []*kgo.Record
			for i := range int32(batch) {
				records = append(records, &kgo.Record{Topic: topic, Partition: i % brokers, Value: []byte("order")})
			}
			rig.Check(t, client.ProduceSync(ctx, records...).FirstErr())
			for want := len(received) + batch; len(received) < want; {
				client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { received[[2]int64{int64(r.Partition), r.Offset}] = true })
				rig.Check(t, ctx.Err())
			}
		}

		exchange()
		if a != nil {
			a.AwaitMetricAtLeast(successes, 2*brokers) // a producer's and a consumer's connection to each
			rig.Equal(t, "dependencies", len(a.State().Policies[0].Dependencies), 1)
		}
		rig.Check(t, cluster.RemoveNode(2))
		exchange()
		rig.Equal(t, "records", len(received), 2*batch)
	})
}
