package probe

import (
	"fmt"
	"net"
	"testing"

	"github.com/vishvananda/netlink"
)

func TestOnlyDefaultRoutesHaveDefaultGateways(t *testing.T) {
	to := func(prefix string) *net.IPNet {
		_, network, _ := net.ParseCIDR(prefix)
		return network
	}
	got := defaultGateways([]netlink.Route{
		{Gw: net.ParseIP("192.0.2.1")},
		{Dst: to("0.0.0.0/0"), Via: &netlink.Via{Addr: net.ParseIP("2001:db8::3")}},
		{Dst: to("::/0"), MultiPath: []*netlink.NexthopInfo{{Gw: net.ParseIP("2001:db8::1")}, {}}},
		{Dst: to("0.0.0.0/0")},
		{Dst: to("198.51.100.0/24"), Gw: net.ParseIP("192.0.2.10")},
	})
	if want := "[192.0.2.1 2001:db8::1 2001:db8::3]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
