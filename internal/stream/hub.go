// Package stream is the operator's end of its agents' streams. It sends each
// agent the policies of its pod and guidance on them, and keeps the state that each reports.
package stream

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// Publication is a policy as agents are given it. It never changes.
type Publication struct {
	Name     string
	Revision string
	Selector labels.Selector
	// Document is the encoded agentconfig.Document that holds the policy.
	Document []byte
	// Discovered counts the dependencies that allServices stands for.
	Discovered int
	Guided     []Guided
}

// Agent is what is known of a connected agent. It never changes.
type Agent struct {
	State agentconfig.State
	// Lacking lists, by policy, the fields that the agent is too old to be sent.
	Lacking map[string][]string
}

// Hub matches policies with agents. It is safe for concurrent use.
type Hub struct {
	// pods is a cache, so that it can be read under mu.
	pods client.Reader

	mu         sync.Mutex
	ca         string
	namespaces map[string]*namespace
	notify     func(policy types.NamespacedName)
}

type namespace struct {
	policies map[string]*Publication
	// sessions are by the name of their pod.
	sessions map[string]*session
	// guides are by policy and dependency.
	guides map[string]map[string]*guide
}

// NewHub returns a hub that finds pods in the given cache.
func NewHub(pods client.Reader) *Hub {
	return &Hub{pods: pods, namespaces: map[string]*namespace{}, notify: func(types.NamespacedName) {}}
}

// OnChange registers the function that is told of each policy whose agents may
// have changed, or whose ConfigMap needs a new CA. It must not block, nor call
// the hub.
func (h *Hub) OnChange(notify func(policy types.NamespacedName)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notify = notify
}

// SetCA sends every agent the operator's new roots.
func (h *Hub) SetCA(bundle string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ca = bundle
	for name, ns := range h.namespaces {
		for _, s := range ns.sessions {
			h.schedule(s)
		}
		for policy := range ns.policies {
			h.notify(types.NamespacedName{Namespace: name, Name: policy})
		}
	}
}

// Publish sends a policy to the agents whose pods it selects, and takes it
// from those that it no longer does. Repeating it sends nothing.
func (h *Hub) Publish(namespace string, p *Publication) {
	h.mu.Lock()
	defer h.mu.Unlock()
	ns := h.open(namespace)
	old := ns.policies[p.Name]
	if old != nil && old.Revision == p.Revision && old.Selector.String() == p.Selector.String() {
		return
	}
	ns.policies[p.Name] = p
	h.setGuides(ns, p.Name, p.Guided)
	for _, s := range ns.sessions {
		if p.Selector.Matches(s.labels) || slices.Contains(s.policies, old) {
			h.assign(s)
		}
	}
}

// Withdraw takes a policy from its agents.
func (h *Hub) Withdraw(policy types.NamespacedName) {
	h.mu.Lock()
	defer h.mu.Unlock()
	ns := h.open(policy.Namespace)
	old := ns.policies[policy.Name]
	delete(ns.policies, policy.Name)
	h.setGuides(ns, policy.Name, nil)
	for _, s := range ns.sessions {
		if slices.Contains(s.policies, old) {
			h.assign(s)
		}
	}
	h.closeIfEmpty(policy.Namespace)
}

// Selecting returns the names of the published policies that select a pod.
func (h *Hub) Selecting(pod *corev1.Pod) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	ns := h.namespaces[pod.Namespace]
	if ns == nil {
		return nil
	}
	policies := ns.selecting(pod.Labels)
	names := make([]string, len(policies))
	for i, p := range policies {
		names[i] = p.Name
	}
	return names
}

// Agent returns the pod's agent, or nil unless it is connected and has reported.
func (h *Hub) Agent(pod *corev1.Pod) *Agent {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.session(client.ObjectKeyFromObject(pod)); s != nil && s.pod.uid == pod.UID {
		return s.agent
	}
	return nil
}

// Streams counts the open streams.
func (h *Hub) Streams() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	count := 0
	for _, ns := range h.namespaces {
		count += len(ns.sessions)
	}
	return count
}

// SyncPod follows a change to a pod: new labels may bring other policies, and
// a pod that is gone loses its stream.
func (h *Hub) SyncPod(ctx context.Context, pod types.NamespacedName) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.session(pod)
	if s == nil {
		return
	}
	switch cached, ok := h.find(ctx, s.pod); {
	case !ok:
		h.drop(s)
	case !maps.Equal(labels.Set(cached.Labels), s.labels):
		s.labels = cached.Labels
		h.assign(s)
	}
}

// find reports false unless that very pod exists.
func (h *Hub) find(ctx context.Context, id identity) (*corev1.Pod, bool) {
	pod := &corev1.Pod{}
	err := h.pods.Get(ctx, id.name, pod, client.UnsafeDisableDeepCopy)
	return pod, err == nil && pod.UID == id.uid
}

// attach reports false if the session's pod is not known. A pod has one
// stream, so an older one is dropped.
func (h *Hub) attach(ctx context.Context, s *session) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	pod, ok := h.find(ctx, s.pod)
	if !ok {
		return false
	}
	s.labels, s.node = pod.Labels, pod.Spec.NodeName
	if old := h.session(s.pod.name); old != nil {
		h.drop(old)
	}
	h.open(s.pod.name.Namespace).sessions[s.pod.name.Name] = s
	h.assign(s)
	return true
}

func (h *Hub) detach(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.session(s.pod.name) == s {
		h.drop(s)
	}
}

// report records what an agent says, as far as it concerns its pod's policies.
func (h *Hub) report(s *session, state agentconfig.State) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.agent = &Agent{State: bounded(state, s.policies), Lacking: s.lacking}
	if h.session(s.pod.name) == s { // and not dropped while this was being read
		h.namespaces[s.pod.name.Namespace].castBallots(s)
	}
	h.notifyAll(s)
}

// The methods below need mu to be held.

func (h *Hub) open(name string) *namespace {
	if h.namespaces[name] == nil {
		h.namespaces[name] = &namespace{policies: map[string]*Publication{}, sessions: map[string]*session{}, guides: map[string]map[string]*guide{}}
	}
	return h.namespaces[name]
}

func (h *Hub) closeIfEmpty(name string) {
	if ns := h.namespaces[name]; len(ns.policies)+len(ns.sessions) == 0 {
		delete(h.namespaces, name)
	}
}

func (h *Hub) session(pod types.NamespacedName) *session {
	if ns := h.namespaces[pod.Namespace]; ns != nil {
		return ns.sessions[pod.Name]
	}
	return nil
}

func (h *Hub) drop(s *session) {
	s.close()
	s.setFollowed(nil)
	delete(h.namespaces[s.pod.name.Namespace].sessions, s.pod.name.Name)
	h.closeIfEmpty(s.pod.name.Namespace)
	h.notifyAll(s)
}

func (h *Hub) assign(s *session) {
	ns := h.namespaces[s.pod.name.Namespace]
	s.policies = ns.selecting(s.labels)
	s.setFollowed(ns.guidesOf(s))
	h.schedule(s)
}

func (h *Hub) notifyAll(s *session) {
	for _, p := range s.policies {
		h.notify(types.NamespacedName{Namespace: s.pod.name.Namespace, Name: p.Name})
	}
}

// schedule has a snapshot sent.
func (h *Hub) schedule(s *session) {
	s.stale = true
	h.wake(s)
}

// wake has whatever is due sent. A slow agent delays nobody else, and skips what
// it was too slow for. An idle one needs no goroutine here.
func (h *Hub) wake(s *session) {
	s.due = true
	if !s.sending {
		s.sending = true
		go h.sendDue(s)
	}
}

func (h *Hub) sendDue(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for s.due {
		stale, policies, ca, guidance := s.stale, s.policies, h.ca, s.takeNews()
		s.stale, s.due = false, false
		h.mu.Unlock()
		if stale && h.sendSnapshot(s, policies, ca) != nil || len(guidance) > 0 && s.sendLines(guidance) != nil {
			s.close()
		}
		h.mu.Lock()
	}
	s.sending = false
}

// sendSnapshot needs mu not to be held.
func (h *Hub) sendSnapshot(s *session, policies []*Publication, ca string) error {
	documents, lacking, err := s.tailor(policies)
	if err != nil {
		return err
	}
	h.mu.Lock()
	s.lacking = lacking // before the agent can answer
	h.mu.Unlock()
	return s.send(agentconfig.Notice{Snapshot: &agentconfig.Snapshot{Documents: len(documents), CA: ca}}, documents...)
}

// selecting returns policies in the order of their names, so that equal
// snapshots are equal bytes.
func (ns *namespace) selecting(podLabels labels.Set) []*Publication {
	var policies []*Publication
	for _, p := range ns.policies {
		if p.Selector.Matches(podLabels) {
			policies = append(policies, p)
		}
	}
	slices.SortFunc(policies, func(a, b *Publication) int { return strings.Compare(a.Name, b.Name) })
	return policies
}
