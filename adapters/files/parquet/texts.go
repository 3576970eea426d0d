package parquet

import (
	"cmp"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
)

// texts reads a plain column of strings straight into Arrow's buffers. The library's own way,
// a value at a time through a builder, takes most of a scan.
type texts struct {
	from     *file.ByteArrayColumnChunkReader
	values   []parquet.ByteArray
	levels   []int16
	lastSize int
}

func (t *texts) next(rows int) (arrow.Array, error) {
	if len(t.values) < rows {
		t.values, t.levels = make([]parquet.ByteArray, rows), make([]int16, rows)
	}
	present := t.from.Descriptor().MaxDefinitionLevel()
	data, offsets := make([]byte, 0, t.lastSize+t.lastSize/8), make([]int32, rows+1)
	valid, nulls := make([]byte, (rows+7)/8), 0
	for row := 0; row < rows; {
		// The values point into the page, which the next call may replace.
		count, stored, err := t.from.ReadBatchInPage(int64(rows-row), t.values, t.levels, nil)
		if err != nil || count == 0 {
			return nil, cmp.Or(err, errShort)
		}
		values := t.values[:stored]
		for _, level := range t.levels[:count] {
			if level == present {
				data, values = append(data, values[0]...), values[1:]
				valid[row/8] |= 1 << (row % 8)
			} else {
				nulls++
			}
			row++
			offsets[row] = int32(len(data))
		}
		if len(data) > math.MaxInt32/2 {
			return nil, errors.New("a batch of its strings is larger than 1 GB")
		}
	}
	t.lastSize = len(data)
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), memory.NewBufferBytes(arrow.GetBytes(offsets)), memory.NewBufferBytes(data)}
	return array.MakeFromData(array.NewData(arrow.BinaryTypes.String, rows, buffers, nil, nulls, 0)), nil
}
