# No image is published: build both with `make images` and name them here.
# An empty value keeps what install.yaml has.
operator:
  image: ""
  imagePullPolicy: ""
  imagePullSecrets: [] # as in a pod: [{name: registry}]
  replicas: null
  # Replaces the container's resources. GOMEMLIMIT is then the memory limit.
  resources: {}
  # Further flags, such as --cluster-domain=example.internal.
  extraArgs: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

agent:
  # Every namespace with a policy must be able to pull this image.
  image: ""
  imagePullPolicy: ""

webhook:
  # Pods in these never get the agent, like those in kube-system and the release's namespace.
  # A pod in one of these that is labelled breakwater.dev/required is refused.
  excludedNamespaces: []

node:
  # The node installer, with which Transparent capture needs no privilege in the pod.
  enabled: false

crd:
  install: true
  # Deleting a CRD deletes every object of its kind, so `helm uninstall` leaves all three.
  keep: true
