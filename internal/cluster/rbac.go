package cluster

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	rbacGroup = "rbac.authorization.k8s.io"
	// ServiceAccountPrefix and NAMESPACE:NAME make a service account's user name.
	ServiceAccountPrefix = "system:serviceaccount:"
	// DefaultAccount is the service account that the roles are for, unless another is named.
	DefaultAccount = "kube-system:" + component
)

// Subject is whom the roles are bound to: a service account or, with no
// namespace, a user.
type Subject struct{ Namespace, Name string }

// ParseServiceAccount reads NAMESPACE:NAME.
func ParseServiceAccount(text string) (Subject, error) {
	namespace, name, _ := strings.Cut(text, ":")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Subject{}, fmt.Errorf("%q is not NAMESPACE:NAME, such as %s", text, DefaultAccount)
	}
	return Subject{namespace, name}, nil
}

// roleName differs for each subject and each side of a split cluster, so that
// to apply one manifest changes neither another's roles nor the cluster's own.
func (s Subject) roleName(jobs Jobs) string {
	name := component
	if !jobs.Nodes {
		name += "-machines"
	}
	switch account := s.Namespace + ":" + s.Name; {
	case account == DefaultAccount:
		return name
	case s.Namespace != "":
		return name + ":" + account
	}
	// A role's name may hold neither / nor %.
	return name + ":" + strings.ReplaceAll(url.QueryEscape(s.Name), "%", "~")
}

// Manifest is a list of YAML documents.
type Manifest []string

// RBAC returns the objects that let the subject do the jobs, and no more.
func RBAC(jobs Jobs, s Subject) Manifest {
	var m Manifest
	subject := fmt.Sprintf("{apiGroup: %s, kind: User, name: %s}", rbacGroup, scalar(s.Name))
	if s.Namespace != "" {
		subject = fmt.Sprintf("{kind: ServiceAccount, name: %s, namespace: %s}", scalar(s.Name), scalar(s.Namespace))
		m = append(m, objectHead("v1", "ServiceAccount", s.Namespace, s.Name))
	}
	permissions, name := jobs.Permissions(), s.roleName(jobs)
	var namespaces []string
	for _, p := range permissions {
		if !slices.Contains(namespaces, p.Namespace) {
			namespaces = append(namespaces, p.Namespace)
		}
	}
	for _, namespace := range namespaces {
		kind := "Role"
		if namespace == "" {
			kind = "ClusterRole"
		}
		m = append(m, objectHead(rbacGroup+"/v1", kind, namespace, name)+rulesIn(namespace, permissions),
			objectHead(rbacGroup+"/v1", kind+"Binding", namespace, name)+
				fmt.Sprintf("roleRef: {apiGroup: %s, kind: %s, name: %s}\nsubjects:\n  - %s\n", rbacGroup, kind, scalar(name), subject))
	}
	return m
}

func objectHead(apiVersion, kind, namespace, name string) string {
	head := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n", apiVersion, kind, scalar(name))
	if namespace != "" {
		head += "  namespace: " + scalar(namespace) + "\n"
	}
	return head
}

func rulesIn(namespace string, permissions []Permission) string {
	rules, purpose := "rules:\n", ""
	for _, p := range permissions {
		if p.Namespace != namespace {
			continue
		}
		if p.Purpose != purpose {
			rules, purpose = rules+"  # To "+p.Purpose+".\n", p.Purpose
		}
		rules += fmt.Sprintf("  - apiGroups: [%s]\n    resources: [%s]\n", scalar(p.Group), p.Resource)
		if len(p.Names) > 0 {
			rules += fmt.Sprintf("    resourceNames: [%s]\n", strings.Join(p.Names, ", "))
		}
		rules += fmt.Sprintf("    verbs: [%s]\n", strings.Join(p.Verbs, ", "))
	}
	return rules
}

// plainScalar is too long for the words that YAML takes for a boolean or null.
var plainScalar = regexp.MustCompile(`^[a-z][-.a-z0-9]{5,}$`)

func scalar(text string) string {
	if plainScalar.MatchString(text) {
		return text
	}
	return fmt.Sprintf("%+q", text)
}

// YAML joins the documents.
func (m Manifest) YAML() string { return strings.Join(m, "---\n") }

// JSON makes a List of the documents.
func (m Manifest) JSON() (string, error) {
	list := struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}{APIVersion: "v1", Kind: "List"}
	for _, document := range m {
		item, err := yaml.ToJSON([]byte(document))
		if err != nil {
			return "", err
		}
		list.Items = append(list.Items, item)
	}
	text, err := json.MarshalIndent(list, "", "  ")
	return string(text) + "\n", err
}

// Flags are those with which `nodevouch rbac` prints the roles for these jobs.
func (j Jobs) Flags() []string {
	var flags []string
	add := func(needed bool, flag string) {
		if needed {
			flags = append(flags, flag)
		}
	}
	add(!j.Nodes, "--for=management")
	add(!j.Hardware, "--for=workload")
	add(j.Nodes && !j.Approve, "--approve=false")
	add(j.Hardware && !j.Patching, "--patch-addresses=false")
	add(j.DryRun, "--dry-run")
	return flags
}
