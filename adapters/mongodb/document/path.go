package document

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Path names a field, from the top of a document. The empty path is the document itself.
type Path []string

// ID is the path of a document's key.
var ID = Path{"_id"}

const wholeDocument = "$"

// String is the path as an option holds it: names between dots, and in double
// quotes if they hold anything that could mislead.
func (p Path) String() string {
	if len(p) == 0 {
		return wholeDocument
	}
	names := slices.Clone(p)
	for i, name := range names {
		if name == "" || name == wholeDocument || strings.ContainsAny(name, `.,"`) || !ValidText([]byte(name)) {
			names[i] = strconv.Quote(name)
		}
	}
	return strings.Join(names, ".")
}

// FormatPaths joins paths with commas.
func FormatPaths(paths []Path) string {
	texts := make([]string, len(paths))
	for i, p := range paths {
		texts[i] = p.String()
	}
	return strings.Join(texts, ",")
}

// ParsePath is the inverse of Path.String.
func ParsePath(text string) (Path, error) {
	if text == wholeDocument {
		return Path{}, nil
	}
	paths, err := parsePaths(text, ".")
	if err != nil {
		return nil, err
	}
	return paths[0], nil
}

// ParsePaths is the inverse of FormatPaths.
func ParsePaths(text string) ([]Path, error) { return parsePaths(text, ".,") }

func parsePaths(text, separators string) ([]Path, error) {
	paths := []Path{nil}
	for rest := text; ; rest = rest[1:] {
		name, size := cutName(rest, separators)
		if rest = rest[size:]; size == 0 || rest != "" && !strings.Contains(separators, rest[:1]) {
			return nil, fmt.Errorf(`%q is not a path such as ship.zip or ship."odd.name"`, text)
		}
		last := &paths[len(paths)-1]
		*last = append(*last, name)
		if rest == "" {
			return paths, nil
		}
		if rest[0] == ',' {
			paths = append(paths, nil)
		}
	}
}

// cutName reads the name that text starts with. Its size is 0 if there is none.
func cutName(text, separators string) (name string, size int) {
	if strings.HasPrefix(text, `"`) {
		quoted, _ := strconv.QuotedPrefix(text)
		name, _ = strconv.Unquote(quoted)
		return name, len(quoted)
	}
	if end := strings.IndexAny(text, separators); end >= 0 {
		text = text[:end]
	}
	return text, len(text)
}

// Dotted is the path as MongoDB's queries spell it.
func (p Path) Dotted() string { return strings.Join(p, ".") }

// Child is the path of a field within p.
func (p Path) Child(name string) Path { return append(slices.Clip(p), name) }

// HasPrefix reports whether p is prefix, or lies within it.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// PlainPrefix is as much of p as a query can name. MongoDB would read a dot as
// nesting, and a leading dollar sign as an operator.
func (p Path) PlainPrefix() Path {
	for i, name := range p {
		if name == "" || name[0] == '$' || strings.Contains(name, ".") || !ValidText([]byte(name)) {
			return p[:i]
		}
	}
	return p
}

// Plain reports whether a query can name p.
func (p Path) Plain() bool { return len(p) > 0 && len(p.PlainPrefix()) == len(p) }
