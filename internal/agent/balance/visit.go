package balance

import (
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Visit is one attempt's use of a pod. Every method but Address may be called on
// the zero value, and again. It is not safe for concurrent use.
type Visit struct {
	pool  *Pool
	pod   *pod
	began time.Time
	// answered is when the wait for the answer ended.
	answered time.Time
	judged   bool
}

// Active reports whether the visit counts towards a pod's load.
func (v *Visit) Active() bool { return v.pod != nil }

// Address returns where the pod is.
func (v *Visit) Address() (host string, port uint16) { return v.pod.host, v.pod.address.Port() }

// Answered stops the clock, since the length of a body says nothing of the pod.
func (v *Visit) Answered() {
	if v.pod != nil && v.answered.IsZero() {
		v.answered = time.Now()
	}
}

// Judge records how the attempt went. Only the first verdict counts.
func (v *Visit) Judge(result outcome.Result) {
	if v.pod == nil || v.judged {
		return
	}
	v.Answered()
	v.judged = true
	p := v.pool
	p.mu.Lock()
	var ejection Ejection
	p.staleness.observe(v.pod, len(p.active), result, v.answered)
	// What ends after an ejection was sent before it, and is no news.
	if v.pod.place >= 0 && !v.began.Before(v.pod.returns.Add(-v.pod.ejection)) {
		if cause := p.history.judge(&v.pod.record, result.Outcome, v.began, v.answered); cause != "" && p.eject(v.pod, time.Now()) {
			ejection = Ejection{Pod: v.pod.address, Cause: cause, For: v.pod.ejection}
		}
	}
	p.mu.Unlock()
	if ejection.Cause != "" {
		p.ejected(ejection)
	}
}

// Leave takes the visit off the pod's load.
func (v *Visit) Leave() {
	if v.pod == nil {
		return
	}
	v.pool.mu.Lock()
	v.pod.load--
	v.pool.mu.Unlock()
	*v = Visit{}
}
