# Every pod of the namespace gets the built-in rules, or its organisation's, for
# every port of every Service in the namespace, also of those made later.
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata:
  name: all
spec:
  selector: {}
  allServices: {}
