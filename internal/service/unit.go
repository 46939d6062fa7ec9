package service

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nodevouch/nodevouch/configs"
)

// An installed unit has the template's [Unit] section, and all from ProtectHome on.
//
// Exit status 2 is not spared the restart, since Go ends with it on a panic and on
// the watchdog's SIGABRT. Home directories are read-only as a whole, since a mount
// of the kubeconfig's own directory would be lost when that is deleted. AF_NETLINK
// is for reading routes and neighbours, which takes no capability.
var (
	unitSection    = regexp.MustCompile(`(?s)\[Unit].*\[Service]\n`).FindString(configs.UnitTemplate)
	sharedSettings = regexp.MustCompile(`(?s)ProtectHome=.*`).FindString(configs.UnitTemplate)
)

// unitFile is a hardened service that runs nodevouch for one cluster.
type unitFile struct {
	Account Account
	// Command starts with an absolute path, in which systemd takes no quote or backslash.
	Command []string
	// Environment is a list of NAME=VALUE, which every user of the machine can read.
	Environment []string
	// EnvironmentFile, if set, is the path of a file with further variables.
	EnvironmentFile string
	// Writable lists the only directories in which the service can write.
	Writable []string
	// NeedsTmp is set if a setting names something in /tmp or /var/tmp.
	NeedsTmp bool
}

// text returns the unit file. It fails for a value that such a file cannot hold or honour.
func (u unitFile) text() (string, error) {
	var w unitWriter
	w.WriteString(unitSection)
	for _, dir := range u.Writable {
		// Inside the sandbox, a directory that was deleted could not be made again.
		// Root must not make it, since the user controls the path.
		w.command("ExecStartPre=-+", append(u.Account.setpriv(), "mkdir", "-p", dir)...)
	}
	w.command("ExecStart=", u.Command...)
	w.setting("User=", u.Account.inUnit())
	for _, variable := range u.Environment {
		w.setting("Environment=", variable)
	}
	if u.EnvironmentFile != "" {
		w.setting("EnvironmentFile=", u.EnvironmentFile)
	}
	if u.Account.UID == 0 {
		// Without it, root could not read a kubeconfig in another's home directory.
		w.WriteString("CapabilityBoundingSet=CAP_DAC_OVERRIDE\n")
	} else {
		w.WriteString("CapabilityBoundingSet=\n")
	}
	if u.Account.UID == 0 && !u.NeedsTmp {
		// That capability would open every user's temporary files to it.
		w.WriteString("PrivateTmp=yes\n")
	}
	for _, dir := range u.Writable {
		// For the very same path, the protection beats the exception.
		if slices.Contains([]string{"/", "/root", "/home"}, dir) {
			return "", fmt.Errorf("%s itself is read-only for the service; write in a directory below it, such as %s",
				dir, path.Join(dir, "nodevouch"))
		}
		w.setting("ReadWritePaths=", "-"+dir)
	}
	w.WriteString(sharedSettings)
	return w.String(), w.err
}

type unitWriter struct {
	strings.Builder
	err error
}

// command writes a command line, the one place where systemd expands variables.
func (w *unitWriter) command(key string, words ...string) {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, w.quote(strings.ReplaceAll(word, "$", "$$")))
	}
	w.WriteString(key + strings.Join(quoted, " ") + "\n")
}

func (w *unitWriter) setting(key, value string) { w.WriteString(key + w.quote(value) + "\n") }

var (
	plainWord = regexp.MustCompile(`^[\w@+=:,./-]+$`)
	escaper   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`)
)

func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl) }

// quote uses only the escapes that mean the same in every setting. A list of
// paths reads \n as an n, so control characters are refused.
func (w *unitWriter) quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	if !isText(word) {
		w.err = fmt.Errorf("%q has a control character or is not UTF-8, which a unit file cannot hold", word)
	}
	return `"` + escaper.Replace(word) + `"`
}
