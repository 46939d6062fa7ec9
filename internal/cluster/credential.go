package cluster

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/nodevouch/nodevouch/internal/rbac"
)

// CredentialKind names a kind of credential in messages.
type CredentialKind string

// The kinds of credential.
const (
	ClientCertificate CredentialKind = "client certificate"
	Token             CredentialKind = "token"
	// LoginToken is what `oc login` leaves. Only the server knows when it ends.
	LoginToken CredentialKind = "login token"
	// PodToken is renewed by the kubelet, and a Plugin renews its own.
	PodToken CredentialKind = "pod's token"
	Plugin   CredentialKind = "credential plugin"
	Password CredentialKind = "password"
)

// Credential is what a credential says of itself. It holds no secret.
type Credential struct {
	Kind CredentialKind
	// Each of these is zero if it does not say.
	User        string
	From, Until time.Time
}

// credentialsOf lists them in the order in which the API server tries them.
func credentialsOf(config *rest.Config, inPod bool) []Credential {
	var all []Credential
	if chain, err := certutil.ParseCertsPEM(config.CertData); err == nil {
		cert := chain[0]
		all = append(all, Credential{ClientCertificate, cert.Subject.CommonName, cert.NotBefore, cert.NotAfter})
	}
	// The file wins where there are both. With no file there is no content.
	fromFile, _ := os.ReadFile(config.BearerTokenFile)
	token := cmp.Or(string(bytes.TrimSpace(fromFile)), config.BearerToken)
	switch {
	case token != "" && inPod:
		all = append(all, Credential{Kind: PodToken, User: ReadToken(token).User})
	case token != "":
		all = append(all, ReadToken(token))
	case config.ExecProvider != nil:
		all = append(all, Credential{Kind: Plugin})
	case config.Username != "":
		all = append(all, Credential{Kind: Password, User: config.Username})
	}
	return all
}

// replaceProvider makes a plain token of an OIDC auth-provider's. Renewing it is left to
// kubectl: a refresh token may work only once, and nodevouch never writes a kubeconfig.
func replaceProvider(user *api.AuthInfo) error {
	provider := user.AuthProvider
	if provider == nil {
		return nil
	}
	const lasting = "use a kubeconfig that has a client certificate or an exec plugin, such as kubelogin"
	token := provider.Config["id-token"]
	until := ReadToken(token).Until
	switch {
	case provider.Name != "oidc":
		return withFix(problem(BadKubeconfig, "the auth-provider %q is not supported", provider.Name), lasting)
	case token == "" || !until.IsZero() && time.Now().After(until):
		return withFix(problem(BadKubeconfig, "its OIDC id-token is missing or has expired"),
			"run any kubectl command with this kubeconfig, which renews the token; for a login that lasts, "+lasting)
	}
	user.AuthProvider, user.Token = nil, token
	return nil
}

// ReadToken takes a JWT's claims on trust, since the API server has the last word.
func ReadToken(token string) Credential {
	if strings.HasPrefix(token, "sha256~") {
		return Credential{Kind: LoginToken}
	}
	c := Credential{Kind: Token}
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return c
	}
	var claims struct {
		Subject string  `json:"sub"`
		Expiry  float64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return c
	}
	// Any other subject becomes a user name by rules that only the server has.
	if strings.HasPrefix(claims.Subject, rbac.ServiceAccountPrefix) {
		c.User = claims.Subject
	}
	if claims.Expiry > 0 {
		c.Until = time.Unix(int64(claims.Expiry), 0)
	}
	return c
}
