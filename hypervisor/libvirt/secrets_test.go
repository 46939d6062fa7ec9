package libvirt

import (
	"fmt"
	"strings"
	"testing"
)

func TestNoSecretOfAURIIsShown(t *testing.T) {
	for uri, want := range map[string]string{
		"qemu+tcp://me:hunter2@hv/system":                      "qemu+tcp://me:xxxxx@hv/system ",
		"qemu+tcp://hv/system?password=hunter2":                "qemu+tcp://hv/system ",
		"qemu+tls://hv/system?pkipath=/p&PASS=a&hunter2":       "qemu+tls://hv/system?pkipath=/p ",
		"qemu+tls://hv/system?no_verify=1;password=hunter2":    "qemu+tls://hv/system ",
		"qemu+tls://hv/system?no_verify=1?password=hunter2":    "qemu+tls://hv/system ",
		"qemu:///system?password=a#hunter2":                    "qemu:///system ",
		"qemu:///system?name=qemu+ssh://me:hunter2@hv/system":  "qemu:///system ",
		"qemu+ext://hv/system?token=hunter2":                   "qemu+ext://hv/system: the transport ext",
		"qemu+ssh://me:12/hunter2@hv/system":                   "want a libvirt URI",
		"qemu+tcp://hv/system&password=hunter2":                "want a libvirt URI",
		"qemu+ssh://me:hunter2%@hv/system":                     "want a libvirt URI",
		"qemu+ssh://me:hunter2@-hv/system?passphrase=hunter2&": "qemu+ssh://me:xxxxx@-hv/system: the host must",
	} {
		e, err := parseEndpoint(uri)
		got := fmt.Sprint(e.display, " ", err)
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") || !MayHoldSecret(uri) {
			t.Errorf("%s: got %q, want %q; may hold a secret: %t", uri, got, want, MayHoldSecret(uri))
		}
	}
	for _, uri := range []string{"", "none", "qemu:///system", "qemu+ssh://me@hv/system?keyfile=/k@hv&no_verify=1"} {
		if MayHoldSecret(uri) {
			t.Errorf("%q is taken for a secret", uri)
		}
	}
}
