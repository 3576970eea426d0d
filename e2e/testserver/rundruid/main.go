// Rundruid runs the tests' Druid until it is interrupted, so that test runs need not wait for its start.
// It prints the line that points them at it.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/pgweave/pgweave/e2e/testserver"
)

func main() {
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	cluster, err := testserver.StartDruid(testserver.DruidOptions{})
	if err != nil {
		log.Fatal(err)
	}
	addresses, err := json.Marshal(cluster)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("export %s='%s'\n", testserver.DruidVariable, addresses)
	<-interrupted.Done()
	stop()
}
