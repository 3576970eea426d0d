package segment

import (
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// fields is a JSON column that has only a column for each path to a value. As in Druid,
// documents are put together from those, without their nulls and empty objects.
type fields struct {
	length int
	values *values
	nulls  *roaring.Bitmap
	root   node
	leaves []leaf
}

// node is a place in the documents.
type node struct {
	step
	leaf     int // from 1; 0 if no row has a value here
	children []*node
}

// step leads to an object's member or, with an index from 0, to an array's element.
type step struct {
	key   string
	index int
}

type leaf struct {
	global []byte // the column's id for each of this path's
	ids    *sequence[uint32]
}

func readFields(r *reader, side sides, p *part) *fields {
	f := &fields{length: r.segment.rows, values: readValues(side, p)}
	f.nulls = readNulls(side, p, f.length)
	paths := readDictionary(r, p)
	for i := range paths.length {
		f.leaves = append(f.leaves, readLeaf(side.entry("__field_"+strconv.Itoa(i)), p))
		path := string(paths.Value(i))
		rest, ok := strings.CutPrefix(path, "$")
		at := &f.root
		for depth := 0; ok && rest != ""; depth++ {
			var next step
			next, rest, ok = cutStep(rest)
			// Every element has a path, so no index is beyond their number.
			ok = ok && depth < maxDepth && next.index < max(paths.length, blockSize)
			at = at.child(next)
		}
		check(ok, "%q has the bad path %q", r.name, path)
		at.leaf = i + 1
	}
	return f
}

func readLeaf(r *reader, p *part) leaf {
	version := r.version("a JSON field", 0, plainWithFlags)
	if flags := r.int32(); flags != 0 {
		unknown("a JSON field with the flags %d in %q", flags, r.name)
	}
	global := readFixed(r, p, 4)
	r.take(r.size(p.order()) + r.size(p.order())) // the same values as longs and as doubles
	if version == compressedStrings {
		return leaf{global, readCompressedIDs(r, p, len(global)/4)}
	}
	return leaf{global, readPlainIDs(r, len(global)/4)}
}

// cutStep takes .key, ['key'] or [index] off a path.
func cutStep(path string) (s step, rest string, ok bool) {
	if quoted, ok := strings.CutPrefix(path, "['"); ok {
		for end := range len(quoted) {
			rest, ok := strings.CutPrefix(quoted[end:], "']")
			if ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				return step{quoted[:end], -1}, rest, true
			}
		}
		return step{}, "", false
	}
	if path[0] == '.' {
		end := 1 + strings.IndexAny(path[1:]+".", ".[")
		return step{path[1:end], -1}, path[end:], true
	}
	digits, rest, ok := strings.Cut(path[1:], "]")
	index, err := strconv.Atoi(digits)
	return step{index: index}, rest, ok && path[0] == '[' && err == nil && index >= 0
}

// child finds or adds a child. They are kept in the order of jsonb, members before elements.
func (n *node) child(s step) *node {
	at, found := slices.BinarySearchFunc(n.children, s, func(c *node, s step) int {
		if c.index != s.index {
			return c.index - s.index
		}
		return jsonb.CompareKeys(c.key, s.key)
	})
	if !found {
		n.children = slices.Insert(n.children, at, &node{step: s})
	}
	return n.children[at]
}

// fieldCursor reads a stretch of rows from each path in turn, so that it holds one block however many there are.
type fieldCursor struct {
	*fields
	first, end int
	ids        [][]uint32
}

func (f *fields) cursor() *fieldCursor {
	return &fieldCursor{fields: f, ids: make([][]uint32, len(f.leaves))}
}

func (c *fieldCursor) append(dst []byte, row int) []byte {
	if c.nulls.Contains(uint32(row)) {
		return dst
	}
	if row < c.first || row >= c.end {
		const stretch = 1024
		c.end = 0
		end := min(row+stretch, c.length)
		for i, l := range c.leaves {
			ids := l.ids.cursor()
			c.ids[i] = ids.Append(c.ids[i][:0], row, end)
			ids.Close()
		}
		c.first, c.end = row, end
	}
	dst, ok := c.appendNode(dst, &c.root, row-c.first)
	if !ok {
		dst = append(dst, "{}"...)
	}
	return dst
}

func (c *fieldCursor) value(n *node, row int) types.Value {
	if n.leaf == 0 {
		return nil
	}
	return c.values.at(int(c.values.order.Uint32(c.leaves[n.leaf-1].global[4*c.ids[n.leaf-1][row]:])))
}

func (c *fieldCursor) appendNode(dst []byte, n *node, row int) ([]byte, bool) {
	if value := c.value(n, row); value != nil {
		return AppendJSON(dst, value), true
	}
	start, brackets, elements := len(dst), "", 0
	for _, child := range n.children {
		if child.index >= 0 && brackets == "{}" {
			break
		}
		before, kind := len(dst), "[]"
		if child.index < 0 {
			kind = "{}"
		}
		if before == start {
			dst = append(dst, kind[0])
		} else {
			dst = append(dst, ", "...)
		}
		if child.index < 0 {
			dst = append(appendJSONString(dst, []byte(child.key)), ": "...)
		}
		for range child.index - elements {
			dst = append(dst, "null, "...)
		}
		var ok bool
		if dst, ok = c.appendNode(dst, child, row); ok {
			brackets, elements = kind, child.index+1
		} else {
			dst = dst[:before]
		}
	}
	if brackets == "" {
		return dst, false
	}
	return append(dst, brackets[1]), true
}
