package segment

import (
	"encoding/binary"
	"testing"
)

// Callers index tables with ids, so none may pass the dictionary's end, in whichever lane or tail it lies.
func TestIDsAreCheckedInEveryPlace(t *testing.T) {
	const count = 27
	for i, limit := range []uint32{200, 60_000, 16_000_000, 20_000_000} {
		width := i + 1
		for place := range count {
			for _, id := range []uint32{limit - 1, limit, 1<<(8*width) - 1} {
				data := make([]byte, count*width)
				copy(data[place*width:], binary.LittleEndian.AppendUint32(nil, id)[:width])
				s := new(Segment)
				s.users.Store(1)
				var got []uint32
				err := s.Guard(func() error {
					got = newIDs("c", count, width, false, int(limit)).inOnePiece(data).cursor().Append(nil, 0, count)
					return nil
				})
				if (err == nil) != (id < limit) || err == nil && got[place] != id {
					t.Fatalf("the id %d at %d, with the limit %d: got %v, %v", id, place, limit, got, err)
				}
			}
		}
	}
}
