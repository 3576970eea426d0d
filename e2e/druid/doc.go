// Package druid holds every test that needs a running Druid, so that one test binary
// starts it once. A test takes the cluster from testserver.Druid, and names its
// datasources with the cluster's Datasource.
package druid
