package libvirt

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// passwordVariable carries a URI's password through ssh to its askpass program.
const passwordVariable = "ASKPASS_FOR_NODEVOUCH"

// promptEnvironment returns the variables that keep ssh from opening a dialog.
// ssh takes a password only from a terminal or an askpass program, so with one, this program is that.
func promptEnvironment(password string) []string {
	if password == "" {
		// An ssh older than 8.4 knows only the second.
		return []string{"SSH_ASKPASS_REQUIRE=never", "DISPLAY="}
	}
	return []string{
		"SSH_ASKPASS_REQUIRE=force", "DISPLAY=none",
		// This path still works after an upgrade has replaced the binary.
		fmt.Sprintf("SSH_ASKPASS=/proc/%d/exe", os.Getpid()),
		passwordVariable + "=" + password,
	}
}

// ExitIfAskpass must be called at the start of main. If ssh has started this process to ask
// for a URI's password, it answers and exits. It refuses any other question, such as whether
// to trust a host key.
func ExitIfAskpass() {
	password := os.Getenv(passwordVariable)
	if password == "" || len(os.Args) != 2 {
		return
	}
	wantsPassword := strings.HasSuffix(strings.ToLower(strings.TrimSpace(os.Args[1])), "password:")
	// The ssh that nodevouch started leads the session. One that it starts for a jump host must not get the password.
	leader, _ := unix.Getsid(0)
	if !wantsPassword || os.Getppid() != leader {
		os.Exit(1)
	}
	fmt.Println(password)
	os.Exit(0)
}
