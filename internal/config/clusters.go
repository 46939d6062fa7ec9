package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// under puts a directory before a relative value. A directory's name is never a pattern.
func (s setting) under(dir, relative string) string {
	if s.isGlob {
		dir = globEscaper.Replace(dir)
	}
	return filepath.Join(dir, relative)
}

// absolute resolves a setting's path, which starts from dir or with ~/.
func (in Input) absolute(s setting, path, dir string) string {
	path = in.expandHome(s, path)
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return s.under(dir, path)
}

// Wildcards returns where in a pattern the first wildcard starts and the last one ends.
// Both are 0 if it has none.
func Wildcards(pattern string) (start, end int) {
	inClass := false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case inClass:
			inClass, end = c != ']', i+1
		case strings.ContainsRune("*?[", rune(c)):
			if end == 0 {
				start = i
			}
			inClass, end = c == '[', i+1
		}
	}
	return start, end
}

func addClusters(c *Config, glob string) error {
	for part := range strings.SplitSeq(glob, "/") {
		if _, err := filepath.Match(part, ""); err != nil {
			return fmt.Errorf("%q is not a valid pattern", glob)
		}
	}
	switch _, end := Wildcards(filepath.Clean(glob)); {
	case end == 0:
		return fmt.Errorf("%q has no * to name the clusters by; "+
			"put the pattern in quotes, so that the shell leaves it alone, or use --kubeconfig", glob)
	case strings.Contains(glob, "**"):
		return fmt.Errorf("%q has **, but a * never matches a /; write one * for each directory", glob)
	case strings.HasPrefix(glob, "~"):
		return fmt.Errorf("%q starts with a ~ that cannot be resolved; write the home directory out", glob)
	}
	if !filepath.IsAbs(glob) {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		glob = filepath.Join(globEscaper.Replace(dir), glob)
	}
	c.Clusters = append(c.Clusters, filepath.Clean(glob))
	return nil
}

// checkClusters lets --kubeconfig and --clusters override each other, as two values of one setting would.
// layers says of each setting where it was given: the higher, the stronger.
func (c *Config) checkClusters(layers map[string]int) error {
	switch {
	case c.Kubeconfig == "":
	case layers["kubeconfig"] == layers["clusters"]:
		return errors.New("give kubeconfig for one cluster or clusters for many, but not both")
	case layers["kubeconfig"] < layers["clusters"]:
		c.Kubeconfig = ""
	default:
		c.Clusters = nil
		if layers["cluster"] < layers["kubeconfig"] {
			c.Cluster = ""
		}
	}
	return nil
}

// ForLab returns the settings of one of the clusters that --clusters finds.
func (c Config) ForLab(name, kubeconfig string) Config {
	c.Cluster, c.Hosts.Lab, c.Kubeconfig = name, name, kubeconfig
	if c.ReportDir != "" {
		c.ReportDir = filepath.Join(c.ReportDir, name)
	}
	return c
}

// ClusterVariables returns, as NAME=VALUE, the settings that lead another nodevouch to the same cluster.
func (c Config) ClusterVariables() (variables []string) {
	add := func(name, value string) {
		if value != "" {
			variables = append(variables, Variable(name)+"="+value)
		}
	}
	if c.Kubeconfig != "" {
		add("kubeconfig", c.texts["kubeconfig"][0])
	}
	// In a variable, a space would end the pattern.
	if !strings.ContainsFunc(strings.Join(c.Clusters, ""), unicode.IsSpace) {
		add("clusters", strings.Join(c.Clusters, " "))
	}
	add("cluster", c.Cluster)
	add("context", c.Context)
	return variables
}

// HasManyClusters reports whether the settings have patterns, and are not yet those of one cluster.
func (c Config) HasManyClusters() bool { return len(c.Clusters) > 0 && !c.Hosts.IsOneOfSeveral() }
