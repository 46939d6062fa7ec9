package service

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// Account is the user whom a service runs as.
type Account struct {
	Name, Home string
	UID, GID   int
	// Sudo is set if this process is root on that user's behalf.
	Sudo bool
}

// Caller returns the user who typed the command.
func Caller() (Account, error) {
	if name := os.Getenv("SUDO_USER"); name != "" && name != "root" && os.Geteuid() == 0 {
		account, err := lookUp(name)
		account.Sudo = true
		return account, err
	}
	account, err := lookUp(strconv.Itoa(os.Geteuid()))
	account.Home = cmp.Or(os.Getenv("HOME"), account.Home)
	return account, err
}

// lookUp asks getent, since a static binary reads only /etc/passwd, which lacks the users of LDAP.
func lookUp(key string) (Account, error) {
	line, _ := exec.Command("getent", "passwd", "--", key).Output()
	f := strings.Split(string(line), ":")
	if len(f) != 7 {
		return Account{}, fmt.Errorf("getent passwd does not find the calling user %s", key)
	}
	uid, uidErr := strconv.Atoi(f[2])
	gid, gidErr := strconv.Atoi(f[3])
	return Account{Name: f[0], Home: f[5], UID: uid, GID: gid}, cmp.Or(uidErr, gidErr)
}

var portableUser = regexp.MustCompile(`^[a-zA-Z_][\w-]{0,30}$`)

// inUnit returns the value for User=. That is the uid if some versions of systemd would refuse the name.
func (a Account) inUnit() string {
	if portableUser.MatchString(a.Name) {
		return a.Name
	}
	return strconv.Itoa(a.UID)
}

// may runs test(1) as the user, which leaves groups and ACLs to the kernel.
func (a Account) may(test, path string) bool { return a.command("test", test, path).Run() == nil }

func (a Account) canReadPlainFile(path string) bool { return a.may("-f", path) && a.may("-r", path) }

// command returns a command that runs with the user's rights, and none of root's.
func (a Account) command(words ...string) *exec.Cmd {
	if a.Sudo {
		words = append(a.setpriv(), words...)
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = "/"
	return cmd
}

// setpriv goes before a command that root is to run as the user.
func (a Account) setpriv() []string {
	return []string{"/usr/bin/setpriv", fmt.Sprint("--reuid=", a.UID), fmt.Sprint("--regid=", a.GID), "--init-groups"}
}
