package jsonl

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"math/bits"

	"github.com/pgweave/pgweave/adapters/files/format"
)

const (
	maxDepth = 1000
	// invalid is the position that stands for a syntax error.
	invalid = -1
)

// A node is a field that some column needs, and its value in the current row.
type node struct {
	name     string
	parent   *node
	children []*node
	value    format.Cell
	next     int // the child to try first, since lines mostly keep their fields in one order
}

func (n *node) child(key []byte) *node {
	for range n.children {
		if n.next == len(n.children) {
			n.next = 0
		}
		child := n.children[n.next]
		if n.next++; child.name == string(key) {
			return child
		}
	}
	return nil
}

func (n *node) clear() {
	n.value = format.Null
	for _, child := range n.children {
		child.clear()
	}
}

// scanner checks JSON and finds the wanted fields in one pass, which is several times as
// fast as reading tokens. Its methods take the start of something, and give its end or invalid.
type scanner []byte

func (s scanner) space(i int) int {
	for i < len(s) && s[i] <= ' ' && (s[i] == ' ' || s[i] == '\t' || s[i] == '\r') {
		i++
	}
	return i
}

func (s scanner) is(i int, c byte) bool { return uint(i) < uint(len(s)) && s[i] == c }

// value notes itself in n, which may be nil.
func (s scanner) value(i int, n *node, depth int) (end int) {
	if i >= len(s) || depth > maxDepth {
		return invalid
	}
	switch s[i] {
	case '"':
		end, _ = s.text(i)
	case '{':
		end = s.object(i, n, depth+1)
	case '[':
		end = s.array(i, func(i int) int { return s.value(i, nil, depth+1) })
	case 't':
		end = s.word(i, "true")
	case 'f':
		end = s.word(i, "false")
	case 'n':
		end = s.word(i, "null")
	default:
		end = s.number(i)
	}
	if n != nil {
		n.value = format.Cell{Start: int32(i), End: int32(end)}
	}
	return end
}

func (s scanner) word(i int, word string) int {
	if end := i + len(word); end <= len(s) && string(s[i:end]) == word {
		return end
	}
	return invalid
}

func (s scanner) digits(i int) int {
	start := i
	for i < len(s) && s[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

func (s scanner) number(i int) int {
	if s.is(i, '-') {
		i++
	}
	if s.is(i, '0') {
		i++
	} else {
		i = s.digits(i)
	}
	if s.is(i, '.') {
		i = s.digits(i + 1)
	}
	if s.is(i, 'e') || s.is(i, 'E') {
		if i++; s.is(i, '+') || s.is(i, '-') {
			i++
		}
		i = s.digits(i)
	}
	return i
}

func (s scanner) text(start int) (end int, escaped bool) {
	i := start + 1
	for ; i+8 <= len(s); i += 8 {
		word := binary.LittleEndian.Uint64(s[i:])
		if marks := format.BytesEqual(word, '"') | format.BytesEqual(word, '\\') | format.BytesBelow(word, ' '); marks != 0 {
			i += bits.TrailingZeros64(marks) / 8
			break
		}
	}
	for ; i < len(s); i++ {
		switch c := s[i]; {
		case c > '"' && c != '\\':
		case c == '"':
			if escaped && !jsontext.Value(s[start:i+1]).IsValid() {
				return invalid, false
			}
			return i + 1, escaped
		case c == '\\':
			i, escaped = i+1, true
		case c < ' ':
			return invalid, false
		}
	}
	return invalid, false
}

func (s scanner) object(i int, n *node, depth int) int {
	if i = s.space(i + 1); s.is(i, '}') {
		return i + 1
	}
	for s.is(i, '"') {
		end, escaped := s.text(i)
		if end == invalid {
			break
		}
		var child *node
		if n != nil && n.children != nil {
			key := s[i+1 : end-1]
			if escaped {
				key, _ = jsontext.AppendUnquote(nil, []byte(s[i:end]))
			}
			if child = n.child(key); child != nil && child.value.Start >= 0 {
				child.clear() // of two fields with one name the last counts, as in jsonb
			}
		}
		if i = s.space(end); !s.is(i, ':') {
			break
		}
		if i = s.value(s.space(i+1), child, depth); i == invalid {
			break
		}
		if i = s.space(i); s.is(i, '}') {
			return i + 1
		} else if !s.is(i, ',') {
			break
		}
		i = s.space(i + 1)
	}
	return invalid
}

func (s scanner) array(i int, element func(start int) (end int)) int {
	if i = s.space(i + 1); s.is(i, ']') {
		return i + 1
	}
	for {
		if i = element(i); i == invalid {
			return invalid
		}
		if i = s.space(i); s.is(i, ']') {
			return i + 1
		} else if !s.is(i, ',') {
			return invalid
		}
		i = s.space(i + 1)
	}
}
