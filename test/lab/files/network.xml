<network xmlns:dnsmasq='http://libvirt.org/schemas/network/dnsmasq/1.0'>
  <name>{{.Name}}</name>
  <bridge name='{{.Bridge}}' stp='off' delay='0'/>
  <domain name='{{.DNSDomain}}' localOnly='yes'/>
  <ip family='ipv6' address='{{.IP6 1}}' prefix='64'>
    <dhcp><range start='{{.IP6 7}}' end='{{.IP6 14}}'/></dhcp>
  </ip>
  {{- if .V4.IsValid}}
  <ip address='{{.IP 1}}' prefix='{{.V4.Bits}}'>
    <dhcp><range start='{{.IP 7}}' end='{{.IP 14}}'/></dhcp>
  </ip>
  {{- end}}
  <dnsmasq:options>
    <dnsmasq:option value='no-ping'/>
    <dnsmasq:option value='no-resolv'/>
  </dnsmasq:options>
</network>
