package files

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/uuid"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	// heldBytes is how much of a partitioned table's rows waits, so that a file gets many at once.
	heldBytes = 32 << 20
	// arrayBytes is about what an Arrow array takes beside its values.
	arrayBytes    = 400
	maxOpenFiles  = 8
	maxPartitions = 10_000
)

// output is what a transaction writes to one table.
type output struct {
	*location
	*layout
	tx       *tx
	written  []int // the columns that the files get
	replaced bool  // the table's files are removed
	required bool  // it needs a file, even one without rows

	parts map[string]*part // by their folders within the table's
	open  []*part          // the least recently written first
	held  int64
}

// part is the rows of one partition, or of a table that has none.
type part struct {
	folder  string
	waiting []arrow.RecordBatch
	bytes   int64
	made    bool
	file    io.WriteCloser
	writer  format.Writer
}

func newOutput(t *tx, at *location, l *layout) *output {
	o := &output{location: at, layout: l, tx: t, parts: map[string]*part{}}
	for i, column := range l.Columns {
		if l.inFiles[i] >= 0 && !isDocument(at.kind, column) {
			o.written = append(o.written, i)
		}
	}
	return o
}

func isDocument(kind string, column plan.TableColumn) bool {
	at, hasPath := column.Options[schema.PathOption]
	return kind == "jsonl" && (at == "$" || !hasPath && column.Name == schema.DocumentColumn)
}

func (o *output) started() bool { return len(o.parts) > 0 }

// check refuses a write to some columns that the files could not keep.
func (o *output) check(columns []int) error {
	for _, i := range columns {
		if !slices.Contains(o.written, i) && !slices.Contains(o.partitions, i) {
			return types.Errorf(pgerrcode.GeneratedAlways, "cannot insert a value into column %q, which is computed from the file", o.Columns[i].Name)
		}
	}
	if len(o.written) == 0 {
		return types.Unsupported("a table whose files would have no columns")
	}
	if o.single() && o.Options[partitionOption] != "" {
		return types.Errorf(pgerrcode.FDWInvalidAttributeValue, "table %q is one file, so it cannot have the option %s", o.Name, partitionOption)
	}
	return nil
}

// add takes values for each of the table's columns.
func (o *output) add(ctx context.Context, columns []arrow.Array) error {
	stored := make([]arrow.Array, len(o.written))
	for i, column := range o.written {
		stored[i] = columns[column]
	}
	batch := types.NewBatch(stored, stored[0].Len())
	if len(o.partitions) == 0 {
		p := o.part("")
		p.waiting = append(p.waiting, batch)
		return o.flush(ctx, p)
	}
	for folder, rows := range o.split(columns) {
		if _, err := o.home(folder); err != nil {
			return err
		}
		piece, err := take(ctx, batch, rows)
		if err != nil {
			return err
		}
		p, size := o.part(folder), types.BatchBytes(piece)+arrayBytes*piece.NumCols()
		p.waiting, p.bytes, o.held = append(p.waiting, piece), p.bytes+size, o.held+size
	}
	if len(o.parts) > maxPartitions {
		return types.Errorf(pgerrcode.ProgramLimitExceeded, "one transaction can write at most %d partitions of table %q", maxPartitions, o.Name)
	}
	for o.held > heldBytes {
		largest := slices.MaxFunc(slices.Collect(maps.Values(o.parts)), func(a, b *part) int { return cmp.Compare(a.bytes, b.bytes) })
		if err := o.flush(ctx, largest); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) part(folder string) *part {
	if o.parts[folder] == nil {
		o.parts[folder] = &part{folder: folder}
	}
	return o.parts[folder]
}

// split lists the rows of each partition, by its folders.
func (o *output) split(columns []arrow.Array) map[string][]int32 {
	encoders := make([]format.Encoder, len(o.partitions))
	for i, column := range o.partitions {
		encoders[i] = types.NewEncoder(format.Neutral, o.Columns[column].Type, false, columns[column])
	}
	folders, rows := map[string]string{}, map[string][]int32{}
	var key []byte
	for row := range columns[0].Len() {
		key = key[:0]
		for i, column := range o.partitions {
			if key = append(key, 0); columns[column].IsValid(row) {
				key = encoders[i](append(key, '='), row)
			}
		}
		folder, known := folders[string(key)]
		if !known {
			for i, column := range o.partitions {
				p := partition{key: format.FieldName(o.Columns[column]), null: columns[column].IsNull(row)}
				if !p.null {
					p.value = string(encoders[i](nil, row))
				}
				folder = path.Join(folder, p.folder())
			}
			folders[string(key)] = folder
		}
		rows[folder] = append(rows[folder], int32(row))
	}
	return rows
}

// home is the folder of a partition. The table's own path may already settle some of its keys.
func (o *output) home(folders string) (string, error) {
	home, settled := o.path, partitionsOf(o.path+"/file")
	if o.single() {
		home, settled = path.Dir(o.path), partitionsOf(o.path)
	}
	for _, p := range partitionsOf(path.Join(folders, "file")) {
		if at := slices.IndexFunc(settled, func(s partition) bool { return s.key == p.key }); at < 0 {
			home = path.Join(home, p.folder())
		} else if settled[at] != p {
			return "", types.Errorf(pgerrcode.CheckViolation, "a row with %s does not belong in %q", p.folder(), o.path)
		}
	}
	return home, nil
}

func take(ctx context.Context, batch arrow.RecordBatch, rows []int32) (_ arrow.RecordBatch, err error) {
	if len(rows) == int(batch.NumRows()) {
		return batch, nil
	}
	builder := array.NewInt32Builder(memory.DefaultAllocator)
	builder.AppendValues(rows, nil)
	indexes, columns := builder.NewArray(), make([]arrow.Array, batch.NumCols())
	for i := range columns {
		if columns[i], err = compute.TakeArray(ctx, batch.Column(i), indexes); err != nil {
			return nil, err
		}
	}
	return types.NewBatch(columns, len(rows)), nil
}

func (o *output) flush(ctx context.Context, p *part) error {
	o.open = slices.DeleteFunc(o.open, func(other *part) bool { return other == p })
	if len(o.open) == maxOpenFiles {
		if err := o.open[0].close(); err != nil {
			return err
		}
		o.open = o.open[1:]
	}
	if o.open = append(o.open, p); p.writer == nil {
		if err := o.start(ctx, p); err != nil {
			return err
		}
	}
	for _, batch := range p.waiting {
		if err := p.writer.Write(batch); err != nil {
			return err
		}
	}
	o.held, p.waiting, p.bytes = o.held-p.bytes, nil, 0
	return nil
}

// fileName sorts new files after older ones. A table's first file has a fixed name, so that
// of two clients who make the table, one fails.
func (o *output) fileName(p *part) (string, error) {
	home, err := o.home(p.folder)
	switch {
	case o.single():
		return o.path, nil
	case !p.made && o.replaced && len(o.files) == 1 && path.Dir(o.files[0].Name) == home && o.files[0].Own() && kindOf(o.files[0].Name) == o.kind:
		return o.files[0].Name, err // in the old file's place, which is one step
	case !p.made && o.required && len(o.files) == 0:
		return path.Join(home, format.OwnPrefix+"0."+o.kind), err
	}
	return path.Join(home, format.OwnPrefix+uuid.Must(uuid.NewV7()).String()+"."+o.kind), err
}

func (o *output) start(ctx context.Context, p *part) (err error) {
	target := format.Target{Table: format.Table{Name: o.Name, Options: o.Options}, File: format.File{Root: o.tx.root}}
	for _, column := range o.written {
		target.Columns = append(target.Columns, o.Columns[column])
	}
	if target.File.Name, err = o.fileName(p); err != nil {
		return err
	}
	if target.Extend = o.single() && o.exists && !o.replaced; target.Extend {
		target.File = o.files[0]
		p.file, err = o.tx.change.Rewrite(ctx, target.Entry)
	} else {
		p.file, err = o.tx.change.Create(ctx, target.File.Name)
	}
	if p.made = true; err != nil {
		return err
	}
	if err := o.tx.checkWhole(); err != nil {
		return err
	}
	p.writer, err = formats[o.kind].NewWriter(ctx, p.file, target)
	return err
}

func (p *part) close() error {
	writer := p.writer
	if p.writer = nil; writer == nil {
		return nil
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return p.file.Close()
}

func (o *output) finish(ctx context.Context) error {
	if o.required && !o.started() {
		folder := ""
		for _, column := range o.partitions {
			if p := (partition{key: format.FieldName(o.Columns[column]), null: true}); o.Options[partitionOption] != "" {
				folder = path.Join(folder, p.folder())
			}
		}
		o.part(folder)
	}
	for _, p := range o.parts {
		if len(p.waiting) > 0 || !p.made {
			if err := o.flush(ctx, p); err != nil {
				return err
			}
		}
		if err := p.close(); err != nil {
			return err
		}
	}
	return nil
}
