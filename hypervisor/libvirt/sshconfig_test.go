package libvirt

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
)

func TestLoginFollowsSSHConfig(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HOME", "/home/me")
	for name, text := range map[string]string{
		"user": `Match exec "false"
			User nobody
		Match host hv user other
			Port 1
		Host hv hv? !hv9
			hostname = %h.lab.example
			Port 2222
			IdentityFile "~/my keys/%r@%h"
		Match host far
			ProxyJump gate
		Host six
			HostName 2001:db8::1`,
		"system": "Host *\r\n User admin\r\n Port 23\r\n",
		"broken": "Include " + os.Getenv("PWD") + "/odd\nUser nobody",
		"odd":    "Match final all\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for host, want := range map[string]string{
		"hv":        "{hv.lab.example:2222 admin [/home/me/my keys/admin@hv.lab.example] []}",
		"me@hv2:22": "{hv2.lab.example:22 me [/home/me/my keys/me@hv2.lab.example] []}",
		"hv9":       "{hv9:23 admin [] []}",
		"six":       "{[2001:db8::1]:23 admin [] []}",
		"far":       "{far:23 admin [] [ProxyJump in ssh_config is not supported]}",
	} {
		u, _ := url.Parse("qemu+ssh://" + host + "/system")
		if got := fmt.Sprint(loginFor(u, "user", "absent", "system")); got != want {
			t.Errorf("%s: got %s, want %s", host, got, want)
		}
	}
	got := loginFor(&url.URL{Host: "hv"}, "broken", "system")
	if got.user != "admin" || !strings.Contains(fmt.Sprint(got.unheeded), "broken was not used: ") {
		t.Errorf("got %v, want the file that cannot be parsed passed over and named", got)
	}
}
