package rbac

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// ServiceAccountPrefix and NAMESPACE:NAME make a service account's user name.
	ServiceAccountPrefix = "system:serviceaccount:"
	// DefaultAccount is the service account that the roles are for, unless another is named.
	DefaultAccount = "kube-system:nodevouch"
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
	name := "nodevouch"
	if !jobs.Nodes {
		name += "-machines"
	}
	account := s.Namespace + ":" + s.Name
	switch {
	case account == DefaultAccount:
		return name
	case s.Namespace != "":
		return name + ":" + account
	}
	// A role's name may hold neither / nor %.
	return name + ":" + strings.ReplaceAll(url.QueryEscape(s.Name), "%", "~")
}

// Manifest is a List of the objects that let a subject do its jobs, and no more.
type Manifest struct {
	metav1.TypeMeta
	Items []runtime.Object `json:"items"`
	jobs  Jobs
}

// Manifest makes a role and its binding for each namespace that the jobs touch.
// Those of the whole cluster have the same fields, under another kind.
func (j Jobs) Manifest(s Subject) Manifest {
	m := Manifest{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, jobs: j}
	subject := rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: s.Name}
	if s.Namespace != "" {
		subject = rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: s.Namespace, Name: s.Name}
		m.Items = append(m.Items, &corev1.ServiceAccount{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: subject.Kind},
			ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name},
		})
	}
	roles := map[string]*rbacv1.Role{}
	for _, p := range j.Permissions() {
		role := roles[p.Namespace]
		if role == nil {
			role = &rbacv1.Role{
				TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "Role"},
				ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: s.roleName(j)},
			}
			if p.Namespace == "" {
				role.Kind = "ClusterRole"
			}
			roles[p.Namespace] = role
			m.Items = append(m.Items, role, &rbacv1.RoleBinding{
				TypeMeta:   metav1.TypeMeta{APIVersion: role.APIVersion, Kind: role.Kind + "Binding"},
				ObjectMeta: role.ObjectMeta,
				RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.Kind, Name: role.Name},
				Subjects:   []rbacv1.Subject{subject},
			})
		}
		role.Rules = append(role.Rules, rbacv1.PolicyRule{
			APIGroups: []string{p.Group}, Resources: []string{p.Resource}, ResourceNames: p.Names, Verbs: p.Verbs,
		})
	}
	return m
}

// YAML gives a document for each object, and says what each rule is for.
func (m Manifest) YAML() ([]byte, error) {
	out := bytes.NewBufferString("# The least that nodevouch needs, as `" + m.jobs.Command() + "` prints it.\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	for _, item := range m.Items {
		// The API's types name their fields for JSON only.
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(item)
		if err != nil {
			return nil, err
		}
		var document yaml.Node
		if err := document.Encode(fields); err != nil {
			return nil, err
		}
		if role, ok := item.(*rbacv1.Role); ok {
			// The keys are sorted, so the rules come last.
			m.explain(role.Namespace, document.Content[len(document.Content)-1].Content)
		}
		restyle(&document)
		if err := encoder.Encode(&document); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}

func (m Manifest) explain(namespace string, rules []*yaml.Node) {
	permissions := slices.DeleteFunc(m.jobs.Permissions(), func(p Permission) bool { return p.Namespace != namespace })
	for i, p := range permissions {
		if i == 0 || p.Purpose != permissions[i-1].Purpose {
			rules[i].HeadComment = "To " + p.Purpose + "."
		}
	}
}

// restyle puts each list of words on one line, and odd text where it can be escaped.
func restyle(node *yaml.Node) {
	switch {
	case node.Kind == yaml.SequenceNode && node.Content[0].Kind == yaml.ScalarNode:
		node.Style = yaml.FlowStyle
	case strings.ContainsFunc(node.Value, func(r rune) bool { return !unicode.IsPrint(r) }):
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		restyle(child)
	}
}
