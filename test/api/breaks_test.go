package api

import (
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
)

// breaks lists what code that was written for the released packages may no longer do.
//
// apidiff knows a type of another package by its name alone. So each type that has
// moved behind an alias is also compared by itself, and each use of a type is
// put to the type checker.
func breaks(released, current tree) []string {
	var found []string
	for _, old := range released {
		now := current.find(old.Path())
		if now == nil {
			found = append(found, old.Path()+": removed")
			continue
		}
		found = append(found, incompatible(old, now)...)
		for _, name := range old.Scope().Names() {
			before, after := old.Scope().Lookup(name), now.Scope().Lookup(name)
			if !before.Exported() || after == nil {
				continue
			}
			if isAlias(before) || isAlias(after) {
				found = append(found, incompatible(alone(before), alone(after))...)
			}
			for _, u := range usesOf(before) {
				// A use that names a private type never compiled.
				if err := u.check(current); err != nil && u.check(released) == nil {
					found = append(found, fmt.Sprintf("%s: %s no longer compiles: %v", old.Path(), u, err))
				}
			}
		}
	}
	return found
}

func incompatible(old, now *types.Package) []string {
	var found []string
	for _, change := range apidiff.Changes(old, now).Changes {
		if !change.Compatible && !isMove(change.Message) {
			found = append(found, old.Path()+": "+change.Message)
		}
	}
	return found
}

var (
	changedType = regexp.MustCompile(`: changed from (.*) to (.*)`)
	qualifier   = regexp.MustCompile(`\w[\w./]*\w\.(\w)`)
)

// isMove reports whether two types differ only in their packages. The uses tell whether that matters.
func isMove(message string) bool {
	m := changedType.FindStringSubmatch(qualifier.ReplaceAllString(message, "$1"))
	return m != nil && m[1] == m[2]
}

func isAlias(object types.Object) bool {
	name, ok := object.(*types.TypeName)
	return ok && name.IsAlias()
}

// alone returns a package that declares only a type with the fields and methods of this one.
func alone(object types.Object) *types.Package {
	var methods []*types.Func
	if named, ok := types.Unalias(object.Type()).(*types.Named); ok {
		methods = slices.Collect(named.Methods())
	}
	p := types.NewPackage(object.Pkg().Path(), object.Pkg().Name())
	name := types.NewTypeName(token.NoPos, p, object.Name(), nil)
	types.NewNamed(name, object.Type().Underlying(), methods)
	p.Scope().Insert(name)
	return p
}

// use assigns a value to a variable of the type that it had in the release.
type use struct {
	// value is an expression, with %s in place of the object's name.
	value  string
	object types.Object
	want   types.Type
}

func usesOf(object types.Object) []use {
	if _, isType := object.(*types.TypeName); !isType {
		return []use{{"%s", object, object.Type()}}
	}
	var uses []use
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			uses = append(uses, use{"new(%s)." + field.Name(), object, field.Type()})
		}
	}
	if named, ok := types.Unalias(object.Type()).(*types.Named); ok {
		for method := range named.Methods() {
			uses = append(uses, use{"new(%s)." + method.Name(), object, method.Type()})
			// This one takes a value receiver.
			uses = append(uses, use{"%s." + method.Name(), object, types.NewInterfaceType(nil, nil)})
		}
	}
	return uses
}

func (u use) source(qualify types.Qualifier) string {
	value := fmt.Sprintf(u.value, qualify(u.object.Pkg())+"."+u.object.Name())
	return "var _ " + types.TypeString(u.want, qualify) + " = " + value
}

func (u use) String() string { return "`" + u.source((*types.Package).Name) + "`" }

// check compiles the use against a tree.
func (u use) check(against tree) error {
	user := types.NewPackage("user", "user")
	source := u.source(func(p *types.Package) string {
		if imported := against.find(p.Path()); imported != nil {
			user.Scope().Insert(types.NewPkgName(token.NoPos, user, p.Name(), imported))
		}
		return p.Name()
	})
	_, err := types.Eval(token.NewFileSet(), user, token.NoPos, "func() { "+source+" }")
	return err
}

func compile(t *testing.T, sources ...string) tree {
	t.Helper()
	var compiled tree
	for _, source := range sources {
		p, err := compilePackage(strings.Trim(strings.Fields(source)[1], ";"), source, compiled)
		if err != nil {
			t.Fatal(err)
		}
		compiled = append(compiled, p)
	}
	return compiled
}

func TestABreakBehindAnAliasIsFound(t *testing.T) {
	const (
		host    = `type Host struct{ Name string; age int }; func (Host) Runs() bool { return true }; `
		user    = `package user; import "first"; type Evidence struct{ Host *first.Host }`
		moved   = `package moved; ` + host
		aliases = `package first; import "moved"; type Host = moved.Host; func Find() *Host { return nil }`
	)
	released := compile(t, `package first; `+host+`func Find() *Host { return nil }`, user)
	for name, c := range map[string]struct{ from, to, want string }{
		"a move":             {},
		"a new field":        {"age int", "age, Size int", ""},
		"a lost field":       {"Name string;", "", "Host.Name: removed"},
		"a field's type":     {"Name string", "Name int", "Host.Name: changed"},
		"a lost method":      {"Runs()", "runs()", "Runs"},
		"a pointer receiver": {"(Host)", "(*Host)", "Runs"},
		"incomparable":       {"age int", "age []int", "comparable"},
		"a lost function":    {"Find()", "find()", "Find: removed"},
		"a namesake": {
			`import "first"; type Evidence struct{ Host *first.Host }`,
			host + `type Evidence struct{ Host *Host }`, "Evidence",
		},
	} {
		t.Run(name, func(t *testing.T) {
			change := func(source string) string { return strings.Replace(source, c.from, c.to, 1) }
			got := strings.Join(breaks(released, compile(t, change(moved), change(aliases), change(user))), "\n")
			if !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
