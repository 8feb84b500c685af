apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- service_account.yaml
- role.yaml # generated from internal/operator/rbac.go
- role_binding.yaml
- restarter_role_binding.yaml
- user_roles.yaml
