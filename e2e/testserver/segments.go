package testserver

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// SegmentJob is rows, and the ways in which Druid is to store them.
type SegmentJob struct {
	Rows           []JSON // whose __time is milliseconds
	Interval       string
	DimensionsSpec JSON
	Metrics        []JSON
	Rollup         bool
	Variants       []SegmentVariant
}

// SegmentVariant is one segment.
type SegmentVariant struct {
	Dir       string
	Format    int // 9, or 10 on Druid 37
	IndexSpec json.RawMessage
}

//go:embed druid37/src/WriteSegments.java
var writeSegments []byte

// WriteSegments has the library of Druid 33 or 37 write segments. It needs no cluster.
func WriteSegments(version int, jobs ...SegmentJob) error {
	dir, err := TempDir("segments")
	if err != nil {
		return err
	}
	jars, err := CacheDir(fmt.Sprint("druid", version), "jars", "*")
	if err != nil {
		return err
	}
	input, err := json.Marshal(jobs)
	if err != nil {
		return err
	}
	source := filepath.Join(dir, "WriteSegments.java")
	if err := os.WriteFile(source, writeSegments, 0o600); err != nil {
		return err
	}
	cmd, err := javaCommand(dir, jars, append(frugalJava, "-Xmx1g",
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED")...)
	if err != nil {
		return err
	}
	cmd.Args, cmd.Stdin = append(cmd.Args, source), bytes.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("writing segments with Druid %d: %w\n%.1500s", version, err, out)
	}
	return nil
}
