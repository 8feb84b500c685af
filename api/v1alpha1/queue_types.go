package v1alpha1

// WriteQueue stores writes in NATS JetStream, and delivers them later. A
// dependency has one queue, so its routes may differ only in `maxBodySize`,
// `keepHeaders` and `dropHeaders`.
type WriteQueue struct {
	// The broker, as `nats://host:port` or `tls://host:port`, or several of one
	// cluster with commas between them. It cannot hold credentials.
	// +required
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^(nats|tls)://([-_.a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(,(nats|tls)://([-_.a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?)*$`
	URL string `json:"url"`

	// A Secret with `username` and `password`, `token`, or `nats.creds`. New
	// contents serve the next connection; a new name needs new pods. Default: no
	// login.
	// +optional
	CredentialsSecret SecretName `json:"credentialsSecret,omitempty"`

	// A Secret whose `ca.crt` holds the broker's roots. It makes TLS compulsory.
	// Default: the public roots.
	// +optional
	CASecret SecretName `json:"caSecret,omitempty"`

	// A Secret whose `tls.crt` and `tls.key` identify the agent to the broker.
	// It makes TLS compulsory. Default: none.
	// +optional
	ClientCertSecret SecretName `json:"clientCertSecret,omitempty"`

	// Names the streams `<stream>_pending` and `<stream>_dead`. Set it to keep
	// them through a rename, or to part clusters that share a NATS account.
	// Default: `<namespace>_<policy>_<dependency>`, with `~` for each dot.
	// +optional
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:Pattern=`^[-_~a-zA-Z0-9]+$`
	Stream string `json:"stream,omitempty"`

	// What each of the two streams may hold. A full one refuses new writes and
	// keeps the old. Default: 256Mi.
	// +optional
	MaxSize Quantity `json:"maxSize,omitempty"`

	// How long a write waits before it becomes a dead letter. Default: 24h.
	// +optional
	MaxAge Duration `json:"maxAge,omitempty"`

	// The most deliveries that each pod starts in a second. Default: 20, which
	// spares a dependency that has just come back.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=500
	DeliveriesPerSecond int32 `json:"deliveriesPerSecond,omitempty"`

	// The largest body that is stored, up to 8Mi. Default: 512Ki, which with any
	// head fits a broker's usual `max_payload`.
	// +optional
	MaxBodySize Quantity `json:"maxBodySize,omitempty"`

	// Headers to store although they look like credentials, such as
	// Authorization. Whoever can read the streams can then read them. Default:
	// none. A write with such a header is not queued unless this list or
	// `dropHeaders` names it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	KeepHeaders []HeaderName `json:"keepHeaders,omitempty"`

	// Headers that are not stored, so that deliveries go without them. Name only
	// those that the dependency does not need. Default: none.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	DropHeaders []HeaderName `json:"dropHeaders,omitempty"`
}
