{{- /*
The node installer, from node.yaml, which is generated from config/node. It keeps its own
namespace, so that the release's can stay restricted, and runs the operator's image.
`node` is absent after an upgrade with --reuse-values from a release that had none.
*/}}
{{- if (.Values.node).enabled }}
  {{- range splitList "\n---\n" (.Files.Get "node.yaml") }}
    {{- $object := fromYaml . }}
    {{- if eq $object.kind "DaemonSet" }}
      {{- $pod := $object.spec.template.spec }}
      {{- range $field := list "image" "imagePullPolicy" }}
        {{- with get $.Values.operator $field }}{{ $_ := set (first $pod.containers) $field . }}{{ end }}
      {{- end }}
      {{- with $.Values.operator.imagePullSecrets }}{{ $_ := set $pod "imagePullSecrets" . }}{{ end }}
    {{- end }}
---
{{ toYaml $object }}
  {{- end }}
{{- end }}
