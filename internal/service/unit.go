package service

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	unitSection = `[Unit]
Description=nodevouch for the cluster %i
After=network.target
StartLimitIntervalSec=0

[Service]
`
	// sharedSettings is also the end of the packages' template.
	//
	// Exit status 2 is not spared the restart, since Go ends with it on a panic
	// and on the watchdog's SIGABRT. There is no PrivateTmp, which would hide a
	// kubeconfig in /tmp. Home directories are read-only as a whole, since a mount
	// of the kubeconfig's own directory would be lost when that is deleted.
	sharedSettings = `ProtectHome=read-only

Type=notify
SyslogIdentifier=nodevouch
WatchdogSec=30
Restart=on-failure
RestartSec=5

ProtectSystem=strict
UMask=0077
NoNewPrivileges=yes
PrivateDevices=yes
PrivateMounts=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
ProcSubset=pid
LockPersonality=yes
MemoryDenyWriteExecute=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallErrorNumber=EPERM
SystemCallFilter=@system-service
SystemCallFilter=~@privileged @resources

[Install]
WantedBy=multi-user.target
`
)

// unitFile is a hardened service that runs nodevouch for one cluster.
type unitFile struct {
	// User is a name or a number, and must be that of UID.
	User     string
	UID, GID int
	// Command starts with an absolute path, in which systemd takes no quote or backslash.
	Command []string
	// Environment is a list of NAME=VALUE, which every user of the machine can read.
	Environment []string
	// EnvironmentFile, if set, is the path of a file with further variables.
	EnvironmentFile string
	// Writable lists the only directories in which the service can write.
	Writable []string
}

// text returns the unit file. It fails for a value that such a file cannot hold or honour.
func (u unitFile) text() (string, error) {
	var w unitWriter
	w.WriteString(unitSection)
	for _, dir := range u.Writable {
		// Inside the sandbox, a directory that was deleted could not be made again.
		// Root must not make it, since the user controls the path.
		w.command("ExecStartPre=-+", "/usr/bin/setpriv", fmt.Sprint("--reuid=", u.UID), fmt.Sprint("--regid=", u.GID), "--init-groups", "mkdir", "-p", dir)
	}
	w.command("ExecStart=", u.Command...)
	w.setting("User=", u.User)
	for _, variable := range u.Environment {
		w.setting("Environment=", variable)
	}
	if u.EnvironmentFile != "" {
		w.setting("EnvironmentFile=", u.EnvironmentFile)
	}
	if u.UID == 0 {
		// Without it, root could not read a kubeconfig in another's home directory.
		w.WriteString("CapabilityBoundingSet=CAP_DAC_OVERRIDE\n")
	} else {
		w.WriteString("CapabilityBoundingSet=\n")
	}
	for _, dir := range u.Writable {
		// For the very same path, the protection beats the exception.
		if slices.Contains([]string{"/", "/root", "/home"}, dir) {
			return "", fmt.Errorf("%s itself is read-only for the service; write in a directory below it, such as %s", dir, path.Join(dir, "nodevouch"))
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

// quote uses only the escapes that mean the same in every setting. A list of
// paths reads \n as an n, so control characters are refused.
func (w *unitWriter) quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	if !utf8.ValidString(word) || strings.ContainsFunc(word, unicode.IsControl) {
		w.err = fmt.Errorf("%q has a control character or is not UTF-8, which a unit file cannot hold", word)
	}
	return `"` + escaper.Replace(word) + `"`
}
