package injector

// `make generate` writes these to config/webhook/manifests.yaml. The operator adds each caBundle.

// With the operator down, pods start without the agent. The webhook is called again if a later one
// changes the pod.
// +kubebuilder:webhookconfiguration:mutating=true,name=breakwater
// +kubebuilder:webhook:name=inject.breakwater.dev,path=/inject,mutating=true,failurePolicy=ignore,reinvocationPolicy=IfNeeded,groups="",versions=v1,resources=pods,verbs=create,serviceName=breakwater-operator,serviceNamespace=breakwater-system,timeoutSeconds=5,sideEffects=None,admissionReviewVersions=v1,patch=`{"namespaceSelector":{"matchExpressions":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","breakwater-system"]},{"key":"kubernetes.azure.com/managedby","operator":"NotIn","values":["aks"]}]},"objectSelector":{"matchExpressions":[{"key":"breakwater.dev/inject","operator":"NotIn","values":["false"]}]}}`

// With the operator down, pods that require the agent are refused. The API server matches the label
// itself, so no other pod waits for this webhook.
// +kubebuilder:webhookconfiguration:mutating=false,name=breakwater
// +kubebuilder:webhook:name=required.breakwater.dev,path=/require,mutating=false,failurePolicy=fail,groups="",versions=v1,resources=pods,verbs=create,serviceName=breakwater-operator,serviceNamespace=breakwater-system,timeoutSeconds=5,sideEffects=None,admissionReviewVersions=v1,patch=`{"namespaceSelector":{"matchExpressions":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","breakwater-system"]},{"key":"kubernetes.azure.com/managedby","operator":"NotIn","values":["aks"]}]},"objectSelector":{"matchLabels":{"breakwater.dev/required":"true"}}}`

// Where the webhooks are served.
const (
	WebhookPath = "/inject"
	RequirePath = "/require"
)
