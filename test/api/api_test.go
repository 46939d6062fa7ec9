// Package api tests that Go code written for a release still compiles.
//
// testdata has a directory for each release, with what its public packages declared. To add one:
//
//	go test -C test/api -record NAME -from CHECKOUT
package api

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const (
	module = "github.com/nodevouch/nodevouch/"
	root   = "../.."
)

var (
	record = flag.String("record", "", "write the declarations of a release to testdata, under this name")
	from   = flag.String("from", root, "the checkout of the release that -record reads")
)

// private matches the packages that promise nothing.
var private = regexp.MustCompile(`/internal(/|$)|^` + module + `(test|cmd)(/|$)`)

func TestReleasedNamesStillWork(t *testing.T) {
	if *record != "" {
		writeRelease(t, filepath.Join("testdata", *record), loadPublic(t, *from))
	}
	current := loadPublic(t, root)
	releases, err := os.ReadDir("testdata")
	if err != nil || len(releases) == 0 {
		t.Fatalf("no release is recorded: %v", err)
	}
	for _, release := range releases {
		released := readRelease(t, filepath.Join("testdata", release.Name()), current)
		for _, change := range breaks(released, current) {
			t.Errorf("since %s: %s", release.Name(), change)
		}
	}
}

func load(t *testing.T, dir string, mode packages.LoadMode, patterns ...string) []*packages.Package {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: mode}, patterns...)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			t.Fatalf("%s in %s: %v", p.ID, dir, p.Errors)
		}
	}
	return loaded
}

func loadPublic(t *testing.T, dir string) (public tree) {
	t.Helper()
	var paths []string
	for _, p := range load(t, dir, packages.NeedName, "./...") {
		if !private.MatchString(p.PkgPath) {
			paths = append(paths, p.PkgPath)
		}
	}
	const withImports = packages.NeedName | packages.NeedTypes | packages.NeedImports | packages.NeedDeps
	for _, p := range load(t, dir, withImports, paths...) {
		public = append(public, p.Types)
	}
	return public
}

// tree is the public packages of one commit.
type tree []*types.Package

// find returns one of them, or a package that they import, or nil.
func (t tree) find(path string) *types.Package {
	all := slices.Clone(t)
	for i := 0; i < len(all); i++ {
		if all[i].Path() == path {
			return all[i]
		}
		for _, imported := range all[i].Imports() {
			if !slices.Contains(all, imported) {
				all = append(all, imported)
			}
		}
	}
	return nil
}

func (t tree) Import(path string) (*types.Package, error) {
	if p := t.find(path); p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("no public package uses %s any more", path)
}

func compilePackage(path, source string, importer types.Importer) (*types.Package, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, 0)
	if err != nil {
		return nil, err
	}
	return (&types.Config{Importer: importer, IgnoreFuncBodies: true}).Check(path, positions, []*ast.File{file}, nil)
}

// fileOf names the file in which a package is recorded.
func fileOf(path string) string {
	return strings.ReplaceAll(strings.TrimPrefix(path, module), "/", ".") + ".txt"
}

// release compiles recorded packages. It takes those of other modules from the current tree.
type release struct {
	dir               string
	compiled, current tree
}

func (r *release) Import(path string) (*types.Package, error) {
	if !strings.HasPrefix(path, module) {
		return r.current.Import(path)
	}
	if p := r.compiled.find(path); p != nil {
		return p, nil
	}
	source, err := os.ReadFile(filepath.Join(r.dir, fileOf(path)))
	if err != nil {
		return nil, err
	}
	p, err := compilePackage(path, string(source), r)
	r.compiled = append(r.compiled, p)
	return p, err
}

func readRelease(t *testing.T, dir string, current tree) tree {
	t.Helper()
	files, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	r := &release{dir: dir, current: current}
	for _, file := range files {
		path := module + strings.ReplaceAll(strings.TrimSuffix(file.Name(), ".txt"), ".", "/")
		if _, err := r.Import(path); err != nil {
			t.Fatal(err)
		}
	}
	return r.compiled
}
