<domain type='qemu' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>{{.Name}}</name>
  <uuid>{{.UUID}}</uuid>
  <memory unit='MiB'>{{if .Boot}}768{{else}}64{{end}}</memory>
  <os>
    <type arch='x86_64' machine='pc'>hvm</type>
    {{- if .BootsNothing}}
    <loader type='rom'>{{.HaltingFirmware}}</loader>
    {{- end}}
    {{- with .Boot}}
    <kernel>{{.Kernel}}</kernel>
    <initrd>{{.Initramfs}}</initrd>
    <cmdline>console=ttyS0 quiet mitigations=off no_timer_check lab_token={{.Token}} lab_hostname={{.Hostname}} lab_static={{.Static}} lab_server={{.Server}} lab_crashes={{.Crashes}}</cmdline>
    {{- end}}
    {{- if .PXE}}
    <boot dev='network'/>
    {{- end}}
    {{- if .ConsoleLog}}
    <bios useserial='yes'/>
    {{- end}}
  </os>
  <features><acpi/></features>
  {{- with .Boot}}
  <clock offset='variable' adjustment='{{.ClockOffset}}'/>
  {{- end}}
  <devices>
    {{- if .Macvtap}}
    <interface type='direct'>
      <source dev='{{.Network.Bridge}}' mode='bridge'/>
    {{- else if .OnBridge}}
    <interface type='bridge'>
      <source bridge='{{.Network.Bridge}}'/>
    {{- else}}
    <interface type='network'>
      <source network='{{.Network.Name}}'/>
    {{- end}}
      <mac address='{{.MAC}}'/>
      <model type='virtio'/>
      {{- if not .PXE}}
      <rom enabled='no'/>
      {{- end}}
    </interface>
    {{- with .Boot}}
    <disk type='file'><source file='{{.Disk}}'/><driver name='qemu' type='raw'/><target dev='vda' bus='virtio'/></disk>
    <serial type='file'><source path='{{.Console}}'/></serial>
    {{- end}}
    {{- with .BootDisk}}
    <disk type='file'><source file='{{.}}'/><driver name='qemu' type='raw'/><target dev='vda' bus='virtio'/></disk>
    {{- end}}
    {{- with .ConsoleLog}}
    <serial type='null'><log file='{{.}}'/></serial>
    {{- end}}
    <controller type='usb' model='none'/>
    <memballoon model='none'/>
  </devices>
  {{- if .BootsNothing}}
  {{- /* With this capability, libvirt asks QEMU for each feature of the CPU in turn, which is most of a start. */}}
  <qemu:capabilities><qemu:del capability='cpu-unavailable-features'/></qemu:capabilities>
  {{- end}}
</domain>
