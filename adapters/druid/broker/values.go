package broker

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/json/jsontext"
	"strconv"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

// cut splits the first value off valid JSON, which may begin with a comma. At the end of an array, value is empty.
func cut(text []byte) (value, rest []byte) {
	for len(text) > 0 && (text[0] == ',' || text[0] <= ' ') {
		text = text[1:]
	}
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '[', '{':
			depth++
		case ']', '}':
			if depth--; depth < 0 {
				return text[:i], text[i:]
			}
		case ',', ' ', '\n', '\r', '\t':
			if depth == 0 {
				return text[:i], text[i:]
			}
		}
	}
	return text, nil
}

// valueOf gives a column's value for the JSON of one that a segment stores as the given kind.
func valueOf(text []byte, c schema.Column, stored schema.Kind) (types.Value, error) {
	if len(text) == 0 || text[0] == 'n' {
		return nil, nil
	}
	switch {
	case c.Kind == schema.Time:
		millis, err := strconv.ParseInt(string(text), 10, 64)
		if err != nil {
			return nil, errShape
		}
		return schema.Instant(millis)
	case stored == schema.Complex:
		encoded, err := base64.StdEncoding.AppendDecode(nil, bytes.Trim(text, `"`))
		if err != nil || text[0] != '"' {
			return nil, types.Errorf(pgerrcode.FeatureNotSupported, "Druid's broker does not give the bytes of column %q of datasource %q", c.Name, c.Datasource).
				WithHint("Leave the column out, or read the segment files.")
		}
		return c.Convert(encoded)
	}
	value, err := storedValue(text, stored)
	if err != nil {
		return nil, err
	}
	return c.Convert(value)
}

// storedValue gives what schema.Column.Convert takes.
func storedValue(text []byte, stored schema.Kind) (any, error) {
	switch text[0] {
	case 'n':
		return nil, nil
	case 't', 'f':
		return text[0] == 't', nil
	case '[':
		elements := []any{}
		for value, rest := cut(text[1:]); len(value) > 0; value, rest = cut(rest) {
			element, err := storedValue(value, stored.Elem())
			if err != nil {
				return nil, err
			}
			elements = append(elements, element)
		}
		return elements, nil
	case '{':
		var members map[string]json.RawMessage
		err := json.Unmarshal(text, &members)
		fields := make(map[string]any, len(members))
		for name, member := range members {
			if err == nil {
				fields[name], err = storedValue(member, schema.None)
			}
		}
		return fields, err
	case '"':
		var err error
		// NaN and the infinities are spelled as strings.
		if text, err = jsontext.AppendUnquote(nil, text); err != nil || !isFloat(stored) {
			return string(text), err
		}
	}
	if stored == schema.Float {
		f, err := strconv.ParseFloat(string(text), 32)
		return float32(f), err
	}
	if !bytes.ContainsAny(text, ".eEaI") {
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return n, nil
		}
	}
	return strconv.ParseFloat(string(text), 64)
}
