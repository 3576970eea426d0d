// Package segments compares queries over Druid segment files with PostgreSQL. It needs no Druid:
// the files are large enough to span blocks, and come from pgweave's own writer.
package segments
