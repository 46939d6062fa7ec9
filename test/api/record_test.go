package api

import (
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func writeRelease(t *testing.T, dir string, public tree) {
	t.Helper()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, p := range public {
		source, err := format.Source([]byte(declarations(p)))
		if err != nil {
			t.Fatalf("%v in:\n%s", err, declarations(p))
		}
		if err := os.WriteFile(filepath.Join(dir, fileOf(p.Path())), source, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// declarations writes what a package exports as Go, without function bodies.
func declarations(p *types.Package) string {
	imports := map[string]bool{}
	qualify := func(other *types.Package) string {
		if other == p {
			return ""
		}
		imports[fmt.Sprintf("import %q\n", other.Path())] = true
		return other.Name()
	}
	var body strings.Builder
	for _, name := range p.Scope().Names() {
		if object := p.Scope().Lookup(name); object.Exported() {
			body.WriteString(declaration(object, qualify) + "\n")
		}
	}
	return "package " + p.Name() + "\n" + strings.Join(slices.Sorted(maps.Keys(imports)), "") + body.String()
}

func declaration(object types.Object, qualify types.Qualifier) string {
	switch object := object.(type) {
	case *types.Const:
		kind := types.TypeString(object.Type(), qualify)
		if strings.HasPrefix(kind, "untyped ") {
			kind = ""
		}
		return fmt.Sprintf("const %s %s = %s", object.Name(), kind, object.Val().ExactString())
	case *types.TypeName:
		if named, ok := object.Type().(*types.Named); ok {
			return typeDeclaration(named, qualify)
		}
		return fmt.Sprintf("type %s = %s", object.Name(), types.TypeString(types.Unalias(object.Type()), qualify))
	case *types.Func:
		return "func " + object.Name() + signature(object, qualify)
	}
	return "var " + object.Name() + " " + types.TypeString(object.Type(), qualify)
}

func signature(f *types.Func, qualify types.Qualifier) string {
	return strings.TrimPrefix(types.TypeString(f.Type(), qualify), "func")
}

func typeDeclaration(named *types.Named, qualify types.Qualifier) string {
	text := "type " + named.Obj().Name() + " "
	if fields, ok := named.Underlying().(*types.Struct); ok {
		text += "struct {\n" + exportedFields(fields, qualify) + "}"
	} else {
		text += types.TypeString(named.Underlying(), qualify)
	}
	for method := range named.Methods() {
		if method.Exported() {
			receiver := types.TypeString(method.Signature().Recv().Type(), qualify)
			text += "\nfunc (" + receiver + ") " + method.Name() + signature(method, qualify)
		}
	}
	return text
}

// exportedFields keeps of the others only whether they bar ==.
func exportedFields(fields *types.Struct, qualify types.Qualifier) (text string) {
	for field := range fields.Fields() {
		switch {
		case field.Exported() && field.Embedded():
			text += types.TypeString(field.Type(), qualify) + "\n"
		case field.Exported():
			text += field.Name() + " " + types.TypeString(field.Type(), qualify) + "\n"
		case !types.Comparable(field.Type()):
			text += "_ func()\n"
		}
	}
	return text
}
