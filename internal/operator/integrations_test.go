package operator_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	lua "github.com/yuin/gopher-lua"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/internal/operator"
	"github.com/breakwater-dev/breakwater/test/controlplane"
)

// gitOpsStatus polls the verdict that Flux would reach, and checks that the
// shipped health check gives Argo CD the same.
func gitOpsStatus(name string) func() kstatus.Status { return gitOpsStatusOf(policyObject(name, "{}")) }

func gitOpsStatusOf(object *unstructured.Unstructured) func() kstatus.Status {
	equivalent := map[kstatus.Status]string{kstatus.CurrentStatus: "Healthy", kstatus.InProgressStatus: "Progressing", kstatus.FailedStatus: "Degraded"}
	return func() kstatus.Status {
		GinkgoHelper()
		Expect(api.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
		status := must(kstatus.Compute(object)).Status
		Expect(argoHealth(object)).To(Equal(equivalent[status]))
		return status
	}
}

// argoHealth runs the script with only Lua's base library.
func argoHealth(object *unstructured.Unstructured) string {
	GinkgoHelper()
	patch := fromYAML[corev1.ConfigMap](string(must(os.ReadFile(controlplane.Path("config/argocd/health.yaml")))))
	gvk := object.GroupVersionKind()
	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	vm.SetGlobal("obj", toLua(vm, object.Object))
	Expect(vm.DoString(patch.Data["resource.customizations.health."+gvk.Group+"_"+gvk.Kind])).To(Succeed())
	return vm.GetField(vm.Get(-1), "status").String()
}

func toLua(vm *lua.LState, value any) lua.LValue {
	table := vm.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case []any:
		for _, element := range value {
			table.Append(toLua(vm, element))
		}
	case map[string]any:
		for key, member := range value {
			table.RawSetString(key, toLua(vm, member))
		}
	}
	return table
}

var _ = It("ships NetworkPolicies that name the operator's own pods and ports", func() {
	own := client.ObjectKey{Namespace: controlplane.Namespace, Name: operator.Name}
	must(plane.Kubectl("apply", "-f", controlplane.Path("config/network-policy/operator.yaml")))
	must(plane.Kubectl("apply", "-f", controlplane.Path("config/network-policy/agents.yaml"), "-n", namespace))
	deployment, ingress := &appsv1.Deployment{}, &networkingv1.NetworkPolicy{}
	Expect(api.Get(ctx, own, deployment)).To(Succeed())
	Expect(api.Get(ctx, own, ingress)).To(Succeed())
	ports := map[string]int32{}
	for _, port := range deployment.Spec.Template.Spec.Containers[0].Ports {
		ports[port.Name] = port.ContainerPort
	}
	opens := func(name string) OmegaMatcher {
		return HaveField("Ports", ConsistOf(HaveField("Port.IntVal", ports[name])))
	}

	Expect(&ingress.Spec.PodSelector).To(Equal(deployment.Spec.Selector))
	Expect(ingress.Spec.Ingress).To(ConsistOf(opens("webhook"), opens("stream"), opens("metrics")))
	Expect(get("breakwater-agents", &networkingv1.NetworkPolicy{}).Spec.Egress).To(ConsistOf(
		And(opens("stream"), HaveField("To", ConsistOf(HaveField("PodSelector", deployment.Spec.Selector))))))
})
