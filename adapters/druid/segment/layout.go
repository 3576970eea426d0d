package segment

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const v10File = "druid.segment"

// load finds the entries and the columns.
func (s *Segment) load(files folder) {
	if version, ok := files("version.bin"); ok {
		if v := newReader(s, "version.bin", version).int32(); v != 9 {
			unknown("format version %d", v)
		}
		s.loadV9(files)
		return
	}
	data, ok := files(v10File)
	check(ok, "it has neither version.bin nor %s", v10File)
	s.loadV10(newReader(s, v10File, data))
}

func (s *Segment) loadV9(files folder) {
	s.loadSmoosh(files)
	index := s.entry("index.drd")
	s.addColumn(TimeColumn, nil)
	columns, dimensions := index.list(), index.list()
	for _, names := range []*list{dimensions, columns} {
		for i := range names.length {
			s.addColumn(string(names.at(i)), nil)
		}
	}
	s.start, s.end = index.int64(), index.int64()

	var metadata struct {
		Ordering    ordering
		Aggregators []map[string]any
	}
	if data := s.entries["metadata.drd"]; len(data) > 0 {
		parseJSON("metadata.drd", data, &metadata)
	}
	s.sorted, s.aggregators = metadata.Ordering == nil || metadata.Ordering.byTime(), metadata.Aggregators
}

// loadSmoosh reads the table of contents, whose lines after the first are name,chunk,start,end.
func (s *Segment) loadSmoosh(files folder) {
	meta, ok := files("meta.smoosh")
	check(ok, "meta.smoosh is missing")
	check(len(meta) > 0 && meta[len(meta)-1] == '\n', "meta.smoosh is cut short")
	header, lines, _ := strings.Cut(string(meta), "\n")
	check(strings.HasPrefix(header, "v1,"), "meta.smoosh has no header")
	chunks := map[int][]byte{}
	for line := range strings.Lines(lines) {
		fields := strings.SplitN(strings.TrimRight(line, "\r\n"), ",", 4)
		check(len(fields) == 4, "meta.smoosh has a line with too few fields")
		var at [3]int
		for i := range at {
			var err error
			at[i], err = strconv.Atoi(fields[i+1])
			check(err == nil, "meta.smoosh has a bad number")
		}
		chunk, ok := chunks[at[0]]
		if !ok {
			name := fmt.Sprintf("%05d.smoosh", at[0])
			chunk, ok = files(name)
			check(ok, "%s is missing", name)
			chunks[at[0]] = chunk
		}
		s.entries[fields[0]] = within(chunk, fields[0], at[1], at[2]-at[1])
	}
}

func within(data []byte, name string, start, size int) []byte {
	if start < 0 || size < 0 || start > len(data) || size > len(data)-start {
		damaged("%q lies past the end of its file", name)
	}
	return data[start : start+size : start+size]
}

type v10Header struct {
	Containers        []struct{ StartOffset, Size int }
	Files             map[string]struct{ Container, StartOffset, Size int }
	Interval          string
	ColumnDescriptors map[string]*descriptor
	Projections       []struct {
		Schema struct {
			Type                     string
			Ordering                 ordering
			Aggregators              []map[string]any
			Columns, GroupingColumns []string // the second with rollup
		}
	}
}

// A header that unpacks to more than this many times its size is taken for damage.
const maxHeaderRatio = 500

func (s *Segment) loadV10(r *reader) {
	if version := r.byte(); version != 10 {
		unknown("format version %d", version)
	}
	codec := codec(r.byte())
	size := r.size(binary.LittleEndian)
	var text []byte
	if codec == noBlocks {
		text = r.take(size)
	} else {
		packed := r.take(r.size(binary.LittleEndian))
		check(size/maxHeaderRatio <= len(packed), "its header claims %d bytes", size)
		text = codec.unpack(make([]byte, size), packed)
	}
	var header v10Header
	parseJSON("its header", text, &header)
	for name, f := range header.Files {
		check(f.Container >= 0 && f.Container < len(header.Containers), "%q is in no container", name)
		container := header.Containers[f.Container]
		s.entries[name] = within(within(r.data, name, container.StartOffset, container.Size), name, f.StartOffset, f.Size)
	}
	check(len(header.Projections) > 0, "its header describes no table")
	schema := header.Projections[0].Schema
	if schema.Type != "base-table" && schema.Type != "base-table-rollup" {
		unknown("a table of the kind %q", schema.Type)
	}
	s.sorted, s.base, s.aggregators = schema.Ordering.byTime(), "__base/", schema.Aggregators
	names := slices.Concat([]string{TimeColumn}, schema.Columns, schema.GroupingColumns)
	for _, metric := range schema.Aggregators {
		name, _ := metric["name"].(string)
		names = append(names, name)
	}
	for _, name := range names {
		d := header.ColumnDescriptors[s.base+name]
		check(d != nil, "column %q has no descriptor", name)
		s.addColumn(name, d)
	}
	start, end, _ := strings.Cut(header.Interval, "/")
	s.start, s.end = parseInstant(start), parseInstant(end)
}

// parseInstant reads a time in UTC, whose year may have a sign and any number of digits.
func parseInstant(text string) int64 {
	var year, month, day, hour, minute, second, milli int
	_, err := fmt.Sscanf(text, "%d-%d-%dT%d:%d:%d.%dZ", &year, &month, &day, &hour, &minute, &second, &milli)
	check(err == nil, "its interval has the bound %q", text)
	return time.Date(year, time.Month(month), day, hour, minute, second, milli*1e6, time.UTC).UnixMilli()
}

func (s *Segment) addColumn(name string, d *descriptor) {
	if _, ok := s.described[name]; !ok {
		s.names = append(s.names, name)
		s.described[name] = d
	}
}

type ordering []struct{ ColumnName, Order string }

func (o ordering) byTime() bool {
	return len(o) > 0 && o[0].ColumnName == TimeColumn && strings.EqualFold(o[0].Order, "ascending")
}

func parseJSON(what string, text []byte, into any) {
	if err := json.Unmarshal(text, into); err != nil {
		damaged("%s holds bad JSON: %v", what, err)
	}
}
