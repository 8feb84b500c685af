package render_test

import (
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/render"
)

const broker = "url: 'nats://nats:4222'"

func queued(name, route, queue string) string {
	return "{name: " + name + ", fallback: {queue: {" + queue + "}}, " + route + "}"
}

func routes(all ...string) string { return "routes: [" + strings.Join(all, ", ") + "]" }

func TestQueueDefaultsOnACriticalRoute(t *testing.T) {
	dep := dependency(t, "", "tier: Critical, "+routes(queued("pay", "", broker), "{name: other}"))
	expect(t, "queue", compact(dep.Routes[0].Rules.Fallback.Queue),
		"{store:{broker:{url:nats://nats:4222 stream:shop_p_a} maxBytes:268435456 maxAge:24h0m0s perSecond:20} maxBodyBytes:524288}")
	expect(t, "the next route's", compact(dep.Routes[1].Rules.Fallback), "{}")
}

func TestQueueNamesItsSecretsAndHoldsNoCredential(t *testing.T) {
	policy, env := mustRead(t, "", withFields(routes(queued("pay", "", broker+", credentialsSecret: login, caSecret: roots, stream: orders"))))
	env.SecretsDir = "/s"
	expect(t, "broker", compact(mustRender(t, policy, env).Policy.Dependencies[0].QueueStore().Broker),
		"{url:nats://nats:4222 stream:orders credentialsDir:/s/login caFile:/s/roots/ca.crt}")
	var paths []string
	for _, file := range render.SecretFiles(policy) {
		paths = append(paths, file.Path())
	}
	expect(t, "files", paths, "[roots/ca.crt login/username login/password login/token login/nats.creds]")
}

func TestStreamsOfDifferentDependenciesDiffer(t *testing.T) {
	long, seen := strings.Repeat("p", 250), map[string]bool{}
	for _, id := range [][3]string{
		{"a", "b", "c"}, {"z", "b", "c"}, {"a-b", "c", "d"}, {"a", "b-c", "d"}, {"a", "b.c", "d"}, {"a", "b", "c_d"}, {"a", "b", "c.d"},
		{"a", long, "c"}, {"a", long, "d"},
	} {
		policy, env := mustRead(t, "", "{name: "+id[2]+", host: a.test, port: 80, "+routes(queued("pay", "", broker))+"}")
		policy.Namespace, policy.Name = id[0], id[1]
		name := mustRender(t, policy, env).Policy.Dependencies[0].QueueStore().Broker.Stream
		if seen[name] || len(name) > 200 || strings.ContainsAny(name, ".*> /") {
			t.Errorf("%q has the stream %q", id, name)
		}
		seen[name] = true
	}
}

func TestQueuesThatAreRefused(t *testing.T) {
	shared := routes(queued("pay", "", broker+", stream: s"))
	for _, test := range []struct{ dependencies, want string }{
		{withFields("fallback: {queue: {" + broker + "}}"), "belongs on a route"},
		{withFields(routes(queued("pay", "streaming: true", broker))), "a stream cannot be stored"},
		{withFields(routes(queued("pay", "match: {methods: [GET, HEAD]}", broker))), "matches no write"},
		{withFields(routes(queued("pay", "", "maxAge: 1h"))), "queue.url"},
		{withFields(routes(queued("pay", "", "url: 'nats://user:password@nats'"))), "queue.url"},
		{withFields(routes(queued("pay", "", broker+", stream: a.b"))), "queue.stream"},
		{withFields(routes(queued("pay", "", broker+", maxBodySize: 9Mi"))), "queue.maxBodySize"},
		{withFields(routes(queued("pay", "", broker+", maxSize: 0"))), "queue.maxSize"},
		{withFields(routes(queued("pay", "", broker), queued("refund", "", broker+", maxAge: 1h"))), "routes[1].fallback.queue: Forbidden: a dependency has one queue"},
		{withFields(routes(queued("pay", "", broker+", keepHeaders: [Cookie], dropHeaders: [X-A, cookie]"))), `dropHeaders[1]: Invalid value: "cookie": is also in keepHeaders`},
		{withFields(routes(queued("pay", "", broker+", dropHeaders: [idempotency-key]"))), "carries the idempotency key"},
		{withFields("retry: {idempotencyHeader: X-Once}, " + routes(queued("pay", "", broker+", dropHeaders: [X-Once]"))), "carries the idempotency key"},
		{"{name: a, host: '*.test', port: 80, " + shared + "}", "no address to deliver to"},
		{withFields(shared) + ", {name: b, host: b.test, port: 80, " + shared + "}", `also that of dependency "a"`},
	} {
		policy, env, err := read("", test.dependencies)
		if err == nil {
			_, err = render.Policy(policy, env)
		}
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want an error with %q", test.dependencies, err, test.want)
		}
	}
}
