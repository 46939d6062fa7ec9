// Command setup installs what test/install needs beyond the lab.
package main

import (
	"fmt"
	"os"

	"github.com/nodevouch/nodevouch/test/programs"
)

func main() {
	installer, err := programs.New(os.Stdout)
	if err == nil {
		err = installer.InstallPackagingTools()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "setup:", err)
		os.Exit(1)
	}
}
