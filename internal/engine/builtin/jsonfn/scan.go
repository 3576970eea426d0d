package jsonfn

import (
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// raw is the text of one valid JSON value, without blanks around it.
type raw string

const blanks = " \t\n\r"

func rawOf(document string) raw { return raw(strings.Trim(document, blanks)) }

func (r raw) kind() jsonb.Kind {
	switch r[0] {
	case '{':
		return jsonb.Object
	case '[':
		return jsonb.Array
	case '"':
		return jsonb.String
	case 't', 'f':
		return jsonb.Bool
	case 'n':
		return jsonb.Null
	}
	return jsonb.Number
}

// stringEnd is the index after the string that starts at i.
func (r raw) stringEnd(i int) int {
	for i++; r[i] != '"'; i++ {
		if r[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// item gives the first key or value at or after i within a container, and the index
// after it. At the container's end it is empty.
func (r raw) item(i int) (raw, int) {
	for r[i] <= ' ' || r[i] == ',' || r[i] == ':' {
		i++
	}
	for start, depth := i, 0; ; i++ {
		switch c := r[i]; {
		case c == '"':
			i = r.stringEnd(i) - 1
		case c == '[' || c == '{':
			depth++
		case depth == 0 && (c <= ' ' || c == ',' || c == ':' || c == ']' || c == '}'):
			return r[start:i], i
		case c == ']' || c == '}':
			depth--
		}
	}
}

func (r raw) elements(yield func(raw) bool) {
	for element, at := r.item(1); element != "" && yield(element); {
		element, at = r.item(at)
	}
}

func (r raw) members(yield func(key, value raw) bool) {
	var value raw
	for key, at := r.item(1); key != ""; key, at = r.item(at) {
		if value, at = r.item(at); !yield(key, value) {
			return
		}
	}
}

func (r raw) length() (n int64) {
	for range r.elements {
		n++
	}
	return n
}

// checkEscapes refuses a document with a string that text cannot hold. The json type
// accepts those, and its functions then refuse the whole document.
func (r raw) checkEscapes() error {
	if !strings.Contains(string(r), `\u`) {
		return nil
	}
	for i := 0; i < len(r); i++ {
		if r[i] == '"' {
			end := r.stringEnd(i)
			if _, err := types.ParseJSONB(string(r[i:end])); err != nil {
				return err
			}
			i = end - 1
		}
	}
	return nil
}

// unquoted is the content of a string that has passed checkEscapes.
func (r raw) unquoted() string {
	if !strings.Contains(string(r), `\`) {
		return string(r[1 : len(r)-1])
	}
	v, _ := jsonb.Parse(string(r))
	return v.Text
}

// asJSON is r as an SQL value. An empty r, which stands for an absent part, is NULL.
func (r raw) asJSON() types.Value {
	if r == "" {
		return nil
	}
	return string(r)
}

func (r raw) asText() types.Value {
	switch {
	case r == "" || r.kind() == jsonb.Null:
		return nil
	case r.kind() == jsonb.String:
		return r.unquoted()
	}
	return string(r)
}

func (r raw) at(index int64) raw {
	if index < 0 {
		index += r.length()
	}
	for element := range r.elements {
		if index--; index == -1 {
			return element
		}
	}
	return ""
}

// parseIndex reads a path's element as an array index.
func parseIndex(step string) (int64, bool) {
	index, err := strconv.ParseInt(strings.TrimLeft(step, blanks+"\f\v"), 10, 32)
	return index, err == nil
}
