// Package configs holds the files that the packages ship.
package configs

import _ "embed"

// UnitTemplate is the packages' nodevouch@.service. An installed unit shares most of it.
//
//go:embed nodevouch@.service
var UnitTemplate string
