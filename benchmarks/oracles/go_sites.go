// Prints the sites of the Go patterns as go/ast sees them, and what `go vet` says when it checks the types.
package main

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
)

func selects(node ast.Node, owner, name string) bool {
	selector, ok := node.(*ast.SelectorExpr)
	if !ok {
		return false
	}
	left, ok := selector.X.(*ast.Ident)
	return ok && left.Name == owner && selector.Sel.Name == name
}

func isSite(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.InterfaceType:
		return len(node.Methods.List) == 0
	case *ast.CallExpr:
		return selects(node.Fun, "fmt", "Errorf")
	}
	return selects(node, "ioutil", "ReadAll") || selects(node, "testing", "T")
}

func main() {
	sites, errors := [][]any{}, []string{}
	positions := token.NewFileSet()
	for _, path := range os.Args[1:] {
		file, err := parser.ParseFile(positions, path, nil, 0)
		if err != nil {
			errors = append(errors, err.Error())
			continue
		}
		ast.Inspect(file, func(node ast.Node) bool {
			if isSite(node) {
				sites = append(sites, []any{path, positions.PositionFor(node.Pos(), false).Line})
			}
			return true
		})
	}
	// Naming one analyzer turns the others off, which leaves the compiler's own errors.
	if output, err := exec.Command("go", "vet", "-asmdecl", "./...").CombinedOutput(); err != nil {
		errors = append(errors, string(output))
	}
	json.NewEncoder(os.Stdout).Encode(map[string]any{"sites": sites, "errors": errors})
}
