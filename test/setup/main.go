// Command setup installs the programs that the lab lacks.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/nodevouch/nodevouch/test/programs"
)

func main() {
	tests := flag.Bool("tests", false, "also install what only the tests need")
	flag.Parse()
	fmt.Println("The lab needs root to make its private namespaces, and the bridges and guests in them.")
	installer, err := programs.New(os.Stdout)
	if err == nil {
		installer.Tests = *tests
		err = installer.Install()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "setup:", err)
		os.Exit(1)
	}
}
