package segmenttest

import (
	"errors"
	"fmt"
	"runtime/metrics"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/fdw/types"
)

// Survive reads all of a segment of the given size that may be damaged. It gives an error only if the reader
// fails in a way that it did not foresee, does not name the segment, or allocates more than the size justifies.
// Nothing else may allocate much meanwhile.
func Survive(size int, open func(name string) (*segment.Segment, error)) (refused bool, _ error) {
	const name = "the_damaged_one"
	before := allocated()
	s, err := open(name)
	if err == nil {
		_, err = Read(s)
		s.Close()
	}
	// Read boxes each value, and a byte can stand for hundreds of rows.
	if used := allocated() - before; used > 8<<20+2000*uint64(size) {
		return false, fmt.Errorf("%d bytes were allocated for a segment of %d, with the outcome %w", used, size, err)
	}
	if err == nil || errors.Is(err, ErrInconsistent) { // the format has no checksums
		return false, nil
	}
	if cause, ok := errors.AsType[*types.Error](err); ok && cause.Code != pgerrcode.InternalError && strings.Contains(cause.Message, name) {
		return true, nil
	}
	return false, err
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
