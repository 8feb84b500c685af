package agentconfig

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Queue stores a route's writes while they cannot be delivered.
type Queue struct {
	// Store is the same on all the routes of a dependency, which has one queue.
	Store        QueueStore `json:"store" explain:"."`
	MaxBodyBytes int64      `json:"maxBodyBytes" explain:"maxBodySize,size"`
	// KeepHeaders are stored even though they look like credentials.
	KeepHeaders []string `json:"keepHeaders,omitempty"`
	// DropHeaders are not stored. A write with a credential that neither list names is not queued.
	DropHeaders []string `json:"dropHeaders,omitempty"`
}

// QueueKeyHeader returns the header that carries a queued write's idempotency key.
func (r *Rules) QueueKeyHeader() string { return cmp.Or(r.Retry.IdempotencyHeader, "Idempotency-Key") }

// MaxReplayBytes bounds the bodies that an agent keeps for retries, all together.
const MaxReplayBytes = 32 << 20

// MaxQueuedBodyBytes bounds Queue.MaxBodyBytes.
const MaxQueuedBodyBytes = 8 << 20

// Queueable reports whether requests of a method are writes that a queue takes.
func Queueable(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodConnect:
		return false
	}
	return true
}

// QueueStore is where a dependency's writes wait, and how they leave.
type QueueStore struct {
	Broker   Broker        `json:"broker" explain:"."`
	MaxBytes int64         `json:"maxBytes" explain:"maxSize,size"`
	MaxAge   time.Duration `json:"maxAge"`
	// PerSecond bounds each agent's deliveries.
	PerSecond int `json:"perSecond" explain:"deliveriesPerSecond"`
}

// Broker says how to reach a JetStream stream. Files are read for each connection.
type Broker struct {
	// URL holds no credentials. It may list several servers, with commas.
	URL    string `json:"url"`
	Stream string `json:"stream"`
	// CredentialsDir, unless empty, holds some of the files that CredentialKeys names.
	CredentialsDir string `json:"credentialsDir,omitempty" explain:"-"`
	CAFile         string `json:"caFile,omitempty" explain:"-"`
	CertFile       string `json:"certFile,omitempty" explain:"-"`
	KeyFile        string `json:"keyFile,omitempty" explain:"-"`
}

// The keys of a broker's credentials Secret.
const (
	UsernameKey = "username"
	PasswordKey = "password"
	TokenKey    = "token"
	CredsKey    = "nats.creds"
)

// CredentialKeys lists them.
func CredentialKeys() []string { return []string{UsernameKey, PasswordKey, TokenKey, CredsKey} }

// QueueStore returns the store that the dependency's routes share, or nil.
func (d *Dependency) QueueStore() *QueueStore {
	for i := range d.Routes {
		if queue := d.Routes[i].Rules.Fallback.Queue; queue != nil {
			return &queue.Store
		}
	}
	return nil
}

func (d *Dependency) validateQueue() error {
	errs := []error{rule.Require(d.Rules.Fallback.Queue == nil, "fallback.queue: belongs on a route")}
	store := d.QueueStore()
	if store == nil {
		return errs[0]
	}
	for _, route := range d.Routes {
		if queue := route.Rules.Fallback.Queue; queue != nil {
			errs = append(errs, rule.Require(queue.Store == *store && queue.MaxBodyBytes >= 0 && queue.MaxBodyBytes <= MaxQueuedBodyBytes,
				fmt.Sprintf("route %q: fallback.queue: needs the same store as the other routes, and a maxBodyBytes from 0 to 8 MiB", route.Name)))
		}
	}
	broker := store.Broker
	return errors.Join(append(errs,
		rule.Require(d.Target.Dialable(), "fallback.queue: a range or a wildcard host has no address to deliver to"),
		rule.Require(broker.URL != "" && broker.Stream != "", "fallback.queue: needs a url and a stream"),
		rule.Require((broker.CertFile == "") == (broker.KeyFile == ""), "fallback.queue: certFile and keyFile go together"),
		rule.Require(store.MaxBytes > 0 && store.MaxAge > 0 && store.PerSecond > 0, "fallback.queue: maxBytes, maxAge and perSecond must be positive"))...)
}
