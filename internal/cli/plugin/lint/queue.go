package lint

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/queue"
)

// riskyQueue remarks on a route's queue, if it has one.
func riskyQueue(route agentconfig.Route, at *field.Path) (remarks []remark) {
	fallback := route.Rules.Fallback
	if fallback.Queue == nil {
		return nil
	}
	if takesAnyPath(route) {
		remarks = append(remarks, say(at.Child("fallback", "queue"), "writes to any path may be answered 202 and delivered late: give the route a match.pathPrefix"))
	}
	if fallback.Static != nil && fallback.Static.AnyMethod && fallback.Static.Status < 300 {
		remarks = append(remarks, say(at.Child("fallback", "static"), "a write that the queue cannot store gets this success, and is lost: remove static, or give it an error's status"))
	}
	broker := fallback.Queue.Store.Broker
	if broker.CAFile == "" && broker.CertFile == "" && !strings.Contains(broker.URL, "tls://") && slices.ContainsFunc(fallback.Queue.KeepHeaders, queue.Credential) {
		remarks = append(remarks, say(at.Child("fallback", "queue", "keepHeaders"), "these credentials may reach the broker in plaintext: use a tls:// url"))
	}
	remarks = append(remarks, idleHeaders(fallback.Queue.KeepHeaders, at.Child("fallback", "queue", "keepHeaders"))...)
	return append(remarks, idleHeaders(fallback.Queue.DropHeaders, at.Child("fallback", "queue", "dropHeaders"))...)
}

// idleHeaders remarks on the names that a queue can neither keep nor drop.
func idleHeaders(names []string, at *field.Path) (remarks []remark) {
	for i, name := range names {
		if queue.PerHop(name) {
			remarks = append(remarks, say(at.Index(i), "this header belongs to one connection, and naming it changes no delivery: remove it"))
		}
	}
	return remarks
}
