package cluster

import (
	"encoding/base64"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/internal/rbac"
)

func TestReadToken(t *testing.T) {
	jwt := func(claims string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	}
	const account = rbac.ServiceAccountPrefix + "a:b"
	for token, want := range map[string]Credential{
		jwt(`{"sub":"` + account + `","exp":1800000000}`): {Kind: Token, User: account,
			Until: time.Unix(1800000000, 0)},
		jwt(`{"sub":"` + account + `"}`):         {Kind: Token, User: account},
		jwt(`{"sub":"1234","exp":1800000000.5}`): {Kind: Token, Until: time.Unix(1800000000, 0)},
		jwt(`{"exp":"soon"}`):                    {Kind: Token},
		"a.!.c":                                  {Kind: Token},
		"abcdef.0123456789abcdef":                {Kind: Token},
		"sha256~abc":                             {Kind: LoginToken},
	} {
		if got := ReadToken(token); got != want {
			t.Errorf("%s: got %+v, want %+v", token, got, want)
		}
	}
}
