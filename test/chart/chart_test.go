// Package chart checks what Helm renders from charts/breakwater. The real-pod
// suite installs it.
package chart

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const deployment = "Deployment/breakwater-operator"

// objects holds YAML documents by "Kind/name".
type objects map[string]string

func parse(g Gomega, cmd *exec.Cmd) objects {
	var problems strings.Builder
	cmd.Stderr = &problems
	out, err := cmd.Output()
	g.Expect(err).NotTo(HaveOccurred(), problems.String)
	all := objects{}
	for document := range strings.SplitSeq(strings.TrimPrefix(string(out), "---\n"), "\n---\n") {
		var object metav1.PartialObjectMetadata
		g.Expect(yaml.Unmarshal([]byte(document), &object)).To(Succeed())
		all[object.Kind+"/"+object.Name] = document
	}
	return all
}

func template(namespace, values string) *exec.Cmd {
	cmd := exec.Command("../../hack/helm.sh", "template", "breakwater", "../../charts/breakwater", "--namespace", namespace, "--values", "-")
	cmd.Stdin = strings.NewReader(strings.ReplaceAll(values, "\t", " "))
	return cmd
}

func TestChartWithDefaultValuesIsConfigDefault(t *testing.T) {
	g := NewWithT(t)
	want := parse(g, exec.Command("../../hack/install-yaml.sh"))
	delete(want, "Namespace/breakwater-system") // Helm makes that itself
	got := parse(g, template("breakwater-system", "crd: {keep: false}"))
	g.Expect(got).To(HaveLen(len(want)))
	for name, document := range want {
		g.Expect(got[name]).To(MatchYAML(document), "%s differs; run `make generate`", name)
	}
}

func TestChartMovesWhollyToTheReleasesNamespace(t *testing.T) {
	g := NewWithT(t)
	got := parse(g, template("007", "webhook: {excludedNamespaces: [istio-system]}"))
	g.Expect(got).To(HaveEach(Not(ContainSubstring("breakwater-system"))))

	var webhooks admissionv1.MutatingWebhookConfiguration
	g.Expect(yaml.UnmarshalStrict([]byte(got["MutatingWebhookConfiguration/breakwater"]), &webhooks)).To(Succeed())
	g.Expect(webhooks.Webhooks[0].ClientConfig.Service.Namespace).To(Equal("007"))
	g.Expect(webhooks.Webhooks[0].NamespaceSelector.MatchExpressions).To(ContainElement(metav1.LabelSelectorRequirement{
		Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"kube-system", "007", "istio-system"},
	}))
	// A pod there cannot get the agent, so one that requires it must still be refused.
	g.Expect(got["ValidatingWebhookConfiguration/breakwater"]).To(And(ContainSubstring(`- "007"`), Not(ContainSubstring("istio-system"))))
}

func TestValuesReachTheDeployment(t *testing.T) {
	g := NewWithT(t)
	got := parse(g, template("platform", `{
		operator: {
			image: "registry.test/operator:1", imagePullPolicy: Always, imagePullSecrets: [{name: pull}], replicas: 0,
			resources: {limits: {memory: 1Gi}}, extraArgs: [--cluster-domain=corp.test],
			podLabels: {team: platform, app.kubernetes.io/name: other}, podAnnotations: {note: "a: {{ b }}"},
			nodeSelector: {pool: system}, tolerations: [{operator: Exists}], affinity: {podAntiAffinity: {}}, priorityClassName: high},
		agent: {image: "registry.test/agent:1", imagePullPolicy: Never}}`))

	var d appsv1.Deployment
	g.Expect(yaml.UnmarshalStrict([]byte(got[deployment]), &d)).To(Succeed())
	g.Expect(d.Spec.Replicas).To(HaveValue(BeZero()))
	g.Expect(d.Spec.Template).To(And(
		HaveField("Labels", And(HaveKeyWithValue("team", "platform"), HaveKeyWithValue("app.kubernetes.io/name", "breakwater-operator"))),
		HaveField("Annotations", HaveKeyWithValue("note", "a: {{ b }}")),
		HaveField("Spec.NodeSelector", Equal(map[string]string{"pool": "system", corev1.LabelOSStable: "linux"})),
		HaveField("Spec.ImagePullSecrets", ConsistOf(HaveField("Name", "pull"))),
		HaveField("Spec.Tolerations", HaveLen(1)),
		HaveField("Spec.Affinity", Not(BeNil())),
		HaveField("Spec.PriorityClassName", "high"),
	))
	g.Expect(d.Spec.Template.Spec.Containers).To(ConsistOf(And(
		HaveField("Image", "registry.test/operator:1"),
		HaveField("ImagePullPolicy", corev1.PullAlways),
		HaveField("Resources", corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}),
		HaveField("Env", ContainElement(And(HaveField("Name", "GOMEMLIMIT"), HaveField("Value", ""), HaveField("ValueFrom.ResourceFieldRef.Resource", "limits.memory")))),
		HaveField("Args", ContainElements("--leader-elect", "--agent-image=registry.test/agent:1", "--agent-image-pull-policy=Never", "--cluster-domain=corp.test")),
		HaveField("Args", Not(ContainElement(ContainSubstring(":dev")))),
	)))
}

func TestCRDsOutliveTheReleaseOrAreLeftOut(t *testing.T) {
	g := NewWithT(t)
	with := parse(g, template("platform", "{}"))
	without := parse(g, template("platform", "crd: {install: false}"))
	for _, plural := range []string{"resiliencepolicies", "servicepolicies", "resiliencedefaults"} {
		crd := "CustomResourceDefinition/" + plural + ".breakwater.dev"
		g.Expect(with[crd]).To(ContainSubstring("helm.sh/resource-policy: keep"))
		g.Expect(without).To(And(HaveKey(deployment), Not(HaveKey(crd))))
	}
}

func TestMistakenValuesAreRefusedByName(t *testing.T) {
	for values, field := range map[string]string{
		"operator: {replica: 3}":              "replica",
		"node: {enable: true}":                "enable",
		"agent: {image: 'a b'}":               "image",
		"agent: {imagePullPolicy: Sometimes}": "imagePullPolicy",
	} {
		if out, err := template("platform", values).CombinedOutput(); err == nil || !strings.Contains(string(out), field) {
			t.Errorf("%s: got %v: %.200s", values, err, out)
		}
	}
}

// `helm upgrade --reuse-values` takes the installed chart's defaults, which lack the newer sections.
func TestValuesOfAnEarlierReleaseStillRender(t *testing.T) {
	g := NewWithT(t)
	g.Expect(parse(g, template("platform", "node: null"))).To(Equal(parse(g, template("platform", "{}"))))
}
