// Package e2e_test runs the text cases in testdata against the built binary.
package e2e_test

import (
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

func TestCases(t *testing.T) { harness.RunDir(t, "testdata") }
