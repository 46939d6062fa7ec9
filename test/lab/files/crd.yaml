# Just enough to store the objects. Set NODEVOUCH_TEST_CRDS to test against the
# real schemas.
kind: CustomResourceDefinition
metadata: {name: "{{.Resource}}.{{.Group}}"}
spec:
  group: {{.Group}}
  names: {kind: "{{.Kind}}", plural: "{{.Resource}}"}
  scope: {{if .ClusterWide}}Cluster{{else}}Namespaced{{end}}
  versions:
    - name: {{.Version}}
      served: true
      storage: true
      {{- if not .PlainStatus}}
      subresources: {status: {}}
      {{- end}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
