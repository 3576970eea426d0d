package druid

import (
	"flag"
	"log"
	"testing"
)

// Most of a test's time is spent waiting for Druid, so more of them run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
