apiVersion: v1
kind: Config
current-context: lab
contexts:
  - name: lab
    context: {cluster: lab, user: lab}
clusters:
  - name: lab
    cluster:
      server: "{{.Server}}"
      certificate-authority-data: "{{.CA}}"
users:
  - name: lab
    user:
      token: "{{.Token}}"
