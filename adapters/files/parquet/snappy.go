package parquet

import (
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
)

// fastSnappy writes the same format as the library's codec, which spends most of a write
// on making it a little smaller.
type fastSnappy struct{ compress.Codec }

func (fastSnappy) Encode(dst, src []byte) []byte             { return s2.EncodeSnappy(dst, src) }
func (fastSnappy) EncodeLevel(dst, src []byte, _ int) []byte { return s2.EncodeSnappy(dst, src) }

func init() {
	builtIn, _ := compress.GetCodec(compress.Codecs.Snappy)
	compress.RegisterCodec(compress.Codecs.Snappy, fastSnappy{builtIn})
}
