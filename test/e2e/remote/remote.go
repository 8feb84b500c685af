// Package remote is how the real-pod suite drives the test app. Each request
// type is posted as JSON to a path of its own on the app's control port.
package remote

import (
	"net/netip"
	"reflect"
	"time"
)

// The app's ports.
const (
	// HTTPPort serves HTTP/1.1 and h2c as a dependency. The query says how:
	//
	//	status=503     answer with that status
	//	delay=2s       wait first
	//	id=x&fail=2    answer 503 to the first two requests with that id
	//	relay=URL      make the same request to URL, and answer with its status
	HTTPPort = 8080
	// HTTPSPort serves the same, if the pod has a TLS Secret at SecretDir. It
	// requires a client certificate that the Secret's ca.crt verifies.
	HTTPSPort = 8443
	// GRPCPort serves UnaryCall of gRPC's test service. A payload is an id, and the
	// first call with each id is UNAVAILABLE.
	GRPCPort = 9090
	// TCPPort greets each connection with the pod's name and a newline.
	TCPPort = 9000
	// ControlPort takes this package's requests.
	ControlPort = 8081
	// MeshPort belongs to the stand-in for a mesh's sidecar.
	MeshPort = 15001
)

// SecretDir is where the app looks for a TLS Secret.
const SecretDir = "/tls"

// MeshUID must run that stand-in.
const MeshUID = 1337

// Request is an instruction to the app, whose answer has type A.
type Request[A any] interface{ answer() A }

// Path returns where a request of type R is posted.
func Path[R any]() string { return "/" + reflect.TypeFor[R]().Name() }

type answeredBy[A any] struct{}

func (answeredBy[A]) answer() (zero A) { return zero }

// Call makes one HTTP request on a new connection, obeying HTTP_PROXY.
type Call struct {
	answeredBy[Outcome]
	Method, URL string
	H2C         bool
}

// Outcome is what the caller saw.
type Outcome struct {
	Err    string // if there was no response
	Status int
	Took   time.Duration
	// The agent's headers.
	Rejection, Attempts, Degraded string
	// The pod that answered, and the Host that it was sent.
	Pod, Host string
}

// Dial opens a TCP connection, and reads the greeting if Read is set.
type Dial struct {
	answeredBy[Connection]
	Address string
	Read    bool
}

// Connection is what Dial came to.
type Connection struct {
	Err      string
	Refused  bool // by connect itself
	Captured bool // its other end is the agent's capture port
	Greeting string
}

// Arrivals asks how many requests with an id have reached this pod.
type Arrivals struct {
	answeredBy[int]
	ID string
}

// Misbehave gives every request to this pod a status or a delay, where its query
// has none. The zero value ends that.
type Misbehave struct {
	answeredBy[struct{}]
	Status int
	Delay  time.Duration
	// Path, if set, spares the requests for every other path.
	Path string
}

// StartLoad repeats a call until it is stopped, or for ten minutes.
type StartLoad struct {
	answeredBy[struct{}]
	// Name says which tally counts the calls. Loads may share one.
	Name      string
	Call      Call
	KeepAlive bool
	// GRPCTarget, if set, replaces Call with unary calls on one grpc-go channel, which
	// goes round the addresses that it resolves. OK counts as status 200.
	GRPCTarget string
	// Pause is the time between calls, or 40 ms if it is zero.
	Pause time.Duration
}

// Offer makes GETs at a steady rate, however long they take, from clients that
// take turns and keep their connections. Its answer is the percentage that got
// 200 within the deadline.
type Offer struct {
	answeredBy[float64]
	URL                string
	PerSecond, Clients int
	For, Deadline      time.Duration
}

// ReadLoad asks for the sum of the loads with a name, and ends them if Stop is set.
type ReadLoad struct {
	answeredBy[Tally]
	Name string
	Stop bool
}

// Tally sums up calls.
type Tally struct {
	Calls     int
	Successes int
	ByPod     map[string]int
	Failures  []Failure // the first thousand
	// FirstSuccess is when that call ended, and LastFailure the failed call that began last.
	FirstSuccess time.Time
	LastFailure  Failure
}

// Failure is a call that did not get 200.
type Failure struct {
	Began   time.Time
	Outcome Outcome
}

// SetDNS sets what the app's name server gives for every name under "test.".
// With no addresses it fails. Other names go to the cluster's DNS.
type SetDNS struct {
	answeredBy[struct{}]
	Addresses []netip.Addr
}

// Signal signals the agent's process whose first argument is Command. The pod
// must share its process namespace, and the app run as root.
type Signal struct {
	answeredBy[time.Time]
	Command string
	Name    string // such as SIGKILL
}
