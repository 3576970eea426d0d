package timeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Segment is a published segment, as Druid's metadata describes it.
type Segment struct {
	DataSource string   `json:"dataSource"`
	Interval   Interval `json:"interval"`
	Version    string   `json:"version"`
	LoadSpec   LoadSpec `json:"loadSpec"`
	Shard      Shard    `json:"shardSpec"`
	Size       int64    `json:"size"` // of its files, unzipped
	Metrics    names    `json:"metrics"`

	// ID is Druid's name for the segment.
	ID string `json:"-"`
}

// names is a list of columns.
type names []string

// UnmarshalJSON also takes them in one string with commas, as Druid writes them.
func (n *names) UnmarshalJSON(data []byte) error {
	var joined string
	if json.Unmarshal(data, &joined) != nil {
		return json.Unmarshal(data, (*[]string)(n))
	}
	*n = strings.FieldsFunc(joined, func(r rune) bool { return r == ',' })
	return nil
}

// LoadSpec says where a segment's files are. Its type tells which fields are set.
type LoadSpec struct {
	Type      string `json:"type"`
	Path      string `json:"path,omitempty"`
	Bucket    string `json:"bucket,omitempty"`
	Key       string `json:"key,omitempty"`
	Container string `json:"containerName,omitempty"`
	BlobPath  string `json:"blobPath,omitempty"`
}

// Tombstone reports whether the segment only hides older ones, and has no files.
func (s *Segment) Tombstone() bool {
	return s.Shard.Type == "tombstone" || s.LoadSpec.Type == "tombstone"
}

// Partition is the segment's number among those of its interval and version.
func (s *Segment) Partition() int { return s.Shard.PartitionNum + s.Shard.PartitionID }

// same reports whether two descriptions stand for the same rows.
func (s *Segment) same(o *Segment) bool { return s.ID == o.ID && s.LoadSpec == o.LoadSpec }

// Shard is the union of Druid's shard specs.
type Shard struct {
	Type         string `json:"type"`
	PartitionNum int    `json:"partitionNum"`
	Partitions   int    `json:"partitions"`

	// range and single
	Core           *int            `json:"numCorePartitions"`
	Dimension      string          `json:"dimension"`
	Dimensions     []string        `json:"dimensions"`
	Start          tuple           `json:"start"`
	End            tuple           `json:"end"`
	VirtualColumns json.RawMessage `json:"virtualColumns"`

	// hashed
	HashDimensions []string `json:"partitionDimensions"`
	HashFunction   string   `json:"partitionFunction"`
	Bucket         *int     `json:"bucketId"`
	Buckets        *int     `json:"numBuckets"`

	// numbered_overwrite
	PartitionID  int `json:"partitionId"`
	StartRoot    int `json:"startRootPartitionId"`
	EndRoot      int `json:"endRootPartitionId"`
	MinorVersion int `json:"minorVersion"`
	GroupSize    int `json:"atomicUpdateGroupSize"`
}

// tuple is a bound of a range shard. It is nil if open, and a value of it is nil for NULL.
type tuple []*string

// UnmarshalJSON also takes the bare string of a single shard.
func (t *tuple) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*t = make(tuple, 1)
		return json.Unmarshal(data, &(*t)[0])
	}
	return json.Unmarshal(data, (*[]*string)(t))
}

// Parse reads a JSON array of segments in the form of Druid's metadata.
func Parse(list []byte) ([]*Segment, error) {
	var segments []*Segment
	if err := json.Unmarshal(list, &segments); err != nil {
		return nil, err
	}
	seen := make(map[string]bool, len(segments))
	for i, s := range segments {
		if err := s.validate(); err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		s.ID = s.DataSource + "_" + FormatTime(s.Interval.Start) + "_" + FormatTime(s.Interval.End) + "_" + s.Version
		if s.Partition() != 0 {
			s.ID += "_" + strconv.Itoa(s.Partition())
		}
		if seen[s.ID] {
			return nil, fmt.Errorf("entry %d: segment %s is listed twice", i+1, s.ID)
		}
		seen[s.ID] = true
	}
	return segments, nil
}

func (s *Segment) validate() error {
	switch {
	case s == nil || s.DataSource == "":
		return errors.New(`"dataSource" is missing`)
	case s.Interval.Empty():
		return errors.New(`"interval" is missing or empty`)
	case s.LoadSpec.Type == "" && !s.Tombstone():
		return errors.New(`"loadSpec" is missing`)
	}
	return nil
}
