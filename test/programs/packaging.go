package programs

import "errors"

// packagingTools are needed by test/install alone.
var packagingTools = []systemPackage{
	{name: "dpkg", program: "dpkg"},
	{name: "git", program: "git"},
	{name: "mandoc", program: "mandoc"},
	{name: "qemu-user", program: "qemu-s390x"},
	{name: "rpm", program: "rpm"},
}

// InstallPackagingTools installs the programs that check the packages.
func (in *Installer) InstallPackagingTools() error {
	var plan systemPlan
	for _, p := range packagingTools {
		if in.lookPath(p.program) == "" {
			plan.install = append(plan.install, p.name)
		}
	}
	if !plan.isEmpty() && in.lookPath("apt-get") == "" {
		return errors.New("this system has no apt, and lacks the Debian package " + plan.install[0] + " or its equivalent")
	}
	in.announceSystem(plan)
	if !plan.isEmpty() {
		in.say(progress)
	}
	return in.installSystem(plan)
}
