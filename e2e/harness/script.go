package harness

import (
	"fmt"
	"strings"
)

// block is a directive with the lines beneath it, up to an empty line.
type block struct {
	section
	line     int
	sections []section // those that start with "----"
}

// section is a line of words, an optional ": argument", and a body.
type section struct {
	name     string
	words    []string
	argument string
	body     []string
}

func (s section) text() string { return strings.Join(s.body, "\n") }

func parseSection(header string) section {
	header, argument, _ := strings.Cut(header, ":")
	words := append(strings.Fields(header), "")
	return section{name: words[0], words: words[1:max(1, len(words)-1)], argument: strings.TrimSpace(argument)}
}

func parseScript(text string) ([]block, error) {
	var blocks []block
	open := false
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		line = strings.TrimSuffix(line, "\r")
		header, startsSection := strings.CutPrefix(line, "----")
		switch {
		case line == "":
			open = false
		case strings.HasPrefix(line, "# ") || line == "#":
		case !open && startsSection:
			return nil, fmt.Errorf("line %d: %q follows an empty line", i+1, line)
		case !open:
			blocks, open = append(blocks, block{section: parseSection(line), line: i + 1}), true
		default:
			b := &blocks[len(blocks)-1]
			if startsSection {
				b.sections = append(b.sections, parseSection(header))
			} else if n := len(b.sections); n > 0 {
				b.sections[n-1].body = append(b.sections[n-1].body, line)
			} else {
				b.body = append(b.body, line)
			}
		}
	}
	return blocks, nil
}
