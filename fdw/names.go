package fdw

import (
	"strconv"
	"strings"
)

// MaxName is the most bytes in one of PostgreSQL's names.
const MaxName = 63

// Names is a set of the names that are in use.
type Names map[string]bool

// Clip cuts a name as PostgreSQL cuts an identifier, so that a query may spell it in full.
func Clip(name string) string { return ClipTo(name, MaxName) }

// ClipTo is Clip for another size, in bytes.
func ClipTo(name string, size int) string {
	if name == "" {
		return "_"
	}
	name = strings.ToValidUTF8(name, "\uFFFD")
	return strings.ToValidUTF8(name[:min(len(name), size)], "")
}

// Claim takes the wanted name, or if that is in use the first of wanted_1, wanted_2 ... that is not.
func (n Names) Claim(wanted string) string {
	name := Clip(wanted)
	for i := 1; n[name]; i++ {
		suffix := "_" + strconv.Itoa(i)
		name = ClipTo(wanted, MaxName-len(suffix)) + suffix
	}
	n[name] = true
	return name
}
