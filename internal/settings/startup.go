package settings

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

type assignment struct{ name, value string }

var (
	optionWord    = regexp.MustCompile(`(?s)(\\.|[^\s\\])+`)
	escapedLetter = regexp.MustCompile(`(?s)\\(.)`)
)

// startupAssignments lists what a startup message sets. Its parameters come after
// the "-c name=value" and "--name=value" in its options, and so override them.
func startupAssignments(parameters map[string]string) ([]assignment, error) {
	var all []assignment
	words := optionWord.FindAllString(parameters["options"], -1)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		name, value, ok := strings.Cut(escapedLetter.ReplaceAllString(word, "$1"), "=")
		if !ok || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return nil, types.Errorf(pgerrcode.SyntaxError, "invalid command-line argument for server process: %s", words[i])
		}
		all = append(all, assignment{strings.ReplaceAll(name[2:], "-", "_"), value})
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		switch value := parameters[name]; {
		case name == "replication" && !slices.Contains([]string{"false", "off", "no", "0"}, value):
			return nil, types.Unsupported("replication")
		case name != "options" && name != "replication":
			all = append(all, assignment{name, value})
		}
	}
	return all, nil
}
