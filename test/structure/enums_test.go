package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// isEnum reports whether t is a generated enum, or a slice of them.
func isEnum(t types.Type) bool {
	if list, ok := types.Unalias(t).(*types.Slice); ok {
		t = list.Elem()
	}
	named, ok := types.Unalias(t).(*types.Named)
	return ok && slices.ContainsFunc(slices.Collect(named.Methods()), func(m *types.Func) bool { return m.Name() == "EnumDescriptor" })
}

// orderings lists where a file compares an enum's number for size, or does arithmetic on it.
func orderings(file *ast.File, info *types.Info) (found []token.Pos) {
	// A conversion to a plain number hides nothing.
	var holdsEnum func(ast.Expr) bool
	holdsEnum = func(e ast.Expr) bool {
		if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && info.Types[call.Fun].IsType() && holdsEnum(call.Args[0]) {
			return true
		}
		return isEnum(info.TypeOf(e))
	}
	ordering := strings.Fields(`min max cmp.Compare cmp.Less slices.Sort slices.Min slices.Max slices.IsSorted slices.BinarySearch slices.Compare`)
	for node := range ast.Preorder(file) {
		var operands []ast.Expr
		switch n := node.(type) {
		case *ast.BinaryExpr:
			if n.Op != token.EQL && n.Op != token.NEQ {
				operands = []ast.Expr{n.X, n.Y}
			}
		case *ast.IncDecStmt:
			operands = []ast.Expr{n.X}
		case *ast.AssignStmt:
			if n.Tok != token.ASSIGN && n.Tok != token.DEFINE {
				operands = slices.Concat(n.Lhs, n.Rhs)
			}
		case *ast.RangeStmt:
			if _, counts := info.TypeOf(n.X).Underlying().(*types.Basic); counts {
				operands = []ast.Expr{n.X}
			}
		case *ast.CallExpr:
			if name := types.ExprString(n.Fun); slices.Contains(ordering, name) {
				operands = n.Args
			} else if name == "slices.Sorted" {
				operands = []ast.Expr{n}
			} else if info.Types[n.Fun].IsType() && isEnum(info.TypeOf(n)) {
				if sum, ok := ast.Unparen(n.Args[0]).(*ast.BinaryExpr); ok {
					found = append(found, sum.Pos())
				}
			}
		}
		if slices.ContainsFunc(operands, holdsEnum) {
			found = append(found, node.Pos())
		}
	}
	return found
}

// A schema only grows, so a value that belongs between two others gets the highest number. Order comes from a table.
func TestNoWireNumberIsAnOrder(t *testing.T) {
	for _, pkg := range typed(t) {
		for _, file := range pkg.Syntax {
			for _, at := range orderings(file, pkg.TypesInfo) {
				t.Errorf("%v takes an enum's number for an order", pkg.Fset.Position(at))
			}
		}
	}
}

func TestOrderingsAreFound(t *testing.T) {
	const text = `package p
		type E int32
		func (E) EnumDescriptor() {}
		func f(a, b E, n int) {
			_, _ = a == b, n < 1
			_ = a < b
			_ = int(a) + 1
			_ = max(a, b)
			_ = E(n + 1)
			a++
		}`
	fset, info := token.NewFileSet(), &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
	file, err := parser.ParseFile(fset, "", text, 0)
	if err == nil {
		_, err = new(types.Config).Check("p", fset, []*ast.File{file}, info)
	}
	if err != nil {
		t.Fatal(err)
	}
	var lines []int
	for _, at := range orderings(file, info) {
		lines = append(lines, fset.Position(at).Line)
	}
	if !slices.Equal(lines, []int{6, 7, 8, 9, 10}) {
		t.Errorf("found lines %v", lines)
	}
}
