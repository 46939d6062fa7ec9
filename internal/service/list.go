package service

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/userfile"
)

// State is systemd's word for a unit's state, such as active.
type State string

// unknown is for a systemd that does not answer this user.
const unknown State = "unknown"

func (s State) isDown() bool { return s == "inactive" || s == "failed" }
func (s State) isUp() bool   { return s != unknown && !s.isDown() }

// State asks systemd for the state of the service. It also returns the status line that the service last sent.
func (n Name) State(ctx context.Context) (state State, status string) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "systemctl", "show", "--property=ActiveState,StatusText", n.unit()).Output()
	properties := map[string]string{}
	for line := range strings.Lines(string(out)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		properties[key] = value
	}
	return cmp.Or(State(properties["ActiveState"]), unknown), properties["StatusText"]
}

// Listing is the output of `service list`.
type Listing struct {
	Version  int     `json:"version"`
	Services []Entry `json:"services"`
}

// Entry is one service.
type Entry struct {
	Name       Name   `json:"name"`
	State      State  `json:"state"`
	Status     string `json:"status"`
	User       string `json:"user"`
	Kubeconfig string `json:"kubeconfig"`
	Context    string `json:"context"`
	Config     string `json:"config"`
	// Clusters has its patterns, if it has those in place of a kubeconfig.
	Clusters []string `json:"clusters,omitempty"`
	// Problem is why some of its settings are not known.
	Problem string `json:"problem"`
}

// List describes every service.
func List(ctx context.Context) Listing {
	list := Listing{Version: 1, Services: []Entry{}}
	for _, name := range Names() {
		s, cfg, err := settingsOf(name)
		e := Entry{Name: name, User: s.User, Context: cfg.Context, Config: s.File()}
		e.State, e.Status = name.State(ctx)
		e.Kubeconfig, e.Clusters = cfg.Kubeconfig, cfg.Clusters
		if err != nil {
			e.Problem = err.Error()
		} else if !cfg.HasManyClusters() {
			e.Kubeconfig = strings.Join(s.kubeconfigs(cfg), ":")
		}
		list.Services = append(list.Services, e)
	}
	return list
}

// settingsOf returns as much as this user can read, and never waits for a pipe.
func settingsOf(name Name) (Installed, config.Config, error) {
	s, err := read(name)
	if path := s.File(); userfile.IsPipe(path) {
		return s, config.Config{}, fmt.Errorf("the config file %s is a pipe", path)
	}
	cfg, loadErr := s.Load()
	return s, cfg, cmp.Or(err, loadErr)
}

func (s Installed) kubeconfigs(cfg config.Config) []string {
	if cfg.Kubeconfig != "" {
		return []string{cfg.Kubeconfig}
	}
	return filepath.SplitList(s.Env["KUBECONFIG"])
}

// String is a table.
func (l Listing) String() string {
	if len(l.Services) == 0 {
		return "This machine has no nodevouch service. `sudo nodevouch service install NAME` makes one.\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAME\tSTATE\tKUBECONFIG\tSTATUS")
	for _, e := range l.Services {
		kubeconfig, status := cmp.Or(e.Kubeconfig, strings.Join(e.Clusters, " "), "-"), cmp.Or(e.Status, e.Problem, "-")
		if kubeconfig == "-" {
			status = cmp.Or(e.Problem, status)
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n",
			e.Name, e.State, inventory.Printable(kubeconfig), inventory.Printable(status))
	}
	_ = table.Flush()
	return text.String()
}
