package chart

import (
	"os/exec"
	"testing"

	. "github.com/onsi/gomega"
)

func TestNodeEnabledAddsConfigNodeWithTheOperatorsImage(t *testing.T) {
	g := NewWithT(t)
	manifests := exec.Command("../../hack/install-yaml.sh", "config/node")
	manifests.Env = append(manifests.Environ(), "OPERATOR_IMAGE=registry.test/operator:1")
	want := parse(g, manifests)
	g.Expect(want).To(HaveKeyWithValue("DaemonSet/breakwater-node", ContainSubstring("registry.test/operator:1")))

	without := parse(g, template("platform", "{}"))
	got := parse(g, template("platform", `{node: {enabled: true}, operator: {image: "registry.test/operator:1"}}`))
	g.Expect(got).To(HaveLen(len(without) + len(want)))
	for name, document := range want {
		g.Expect(got[name]).To(MatchYAML(document), "%s differs; run `make generate`", name)
	}
}
