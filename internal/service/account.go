package service

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"syscall"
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
		account, err := lookUp(name, user.Lookup)
		account.Sudo = true
		return account, err
	}
	account, err := lookUp(strconv.Itoa(os.Geteuid()), user.LookupId)
	account.Home = cmp.Or(os.Getenv("HOME"), account.Home)
	return account, err
}

func lookUp(key string, find func(string) (*user.User, error)) (Account, error) {
	found, err := find(key)
	if err != nil {
		// A static binary reads only /etc/passwd, which lacks the users of LDAP.
		line, _ := exec.Command("getent", "passwd", "--", key).Output()
		f := strings.Split(string(line), ":")
		if len(f) != 7 {
			return Account{}, fmt.Errorf("find the calling user: %w", err)
		}
		found = &user.User{Username: f[0], Uid: f[2], Gid: f[3], HomeDir: f[5]}
	}
	uid, uidErr := strconv.Atoi(found.Uid)
	gid, gidErr := strconv.Atoi(found.Gid)
	return Account{Name: found.Username, Home: found.HomeDir, UID: uid, GID: gid}, cmp.Or(uidErr, gidErr)
}

var portableUser = regexp.MustCompile(`^[a-zA-Z_][\w-]{0,30}$`)

// inUnit gives the number where some versions of systemd would refuse the name.
func (a Account) inUnit() string {
	if portableUser.MatchString(a.Name) {
		return a.Name
	}
	return strconv.Itoa(a.UID)
}

// may runs test(1) as the user, which leaves groups and ACLs to the kernel.
func (a Account) may(test, path string) bool { return a.command("test", test, path).Run() == nil }

// command has the user's rights, and none of root's.
func (a Account) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	if cmd.Dir = "/"; a.Sudo {
		credential := &syscall.Credential{Uid: uint32(a.UID), Gid: uint32(a.GID)}
		groups, _ := exec.Command("id", "-G", "--", a.Name).Output()
		for group := range strings.FieldsSeq(string(groups)) {
			if gid, err := strconv.ParseUint(group, 10, 32); err == nil {
				credential.Groups = append(credential.Groups, uint32(gid))
			}
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	}
	return cmd
}
