package random

import "strings"

// shrink replaces as many bracketed parts of a statement by constants as it can, while the statement still fails.
func shrink(sql string, fails func(sql string) bool) string {
	for at := 0; at < len(sql); at++ {
		if sql[at] == '\'' {
			at += 1 + strings.IndexByte(sql[at+1:], '\'')
		}
		if sql[at] != '(' {
			continue
		}
		end := closing(sql, at)
		for _, constant := range list("NULL | true | 1") {
			if shorter := sql[:at] + "(" + constant + sql[end:]; len(shorter) < len(sql) && fails(shorter) {
				sql = shorter
				break
			}
		}
	}
	return sql
}

// closing finds the bracket that closes the one at start.
func closing(sql string, start int) int {
	depth, quoted := 0, false
	for at := start; ; at++ {
		switch {
		case sql[at] == '\'':
			quoted = !quoted
		case quoted:
		case sql[at] == '(':
			depth++
		case sql[at] == ')':
			if depth--; depth == 0 {
				return at
			}
		}
	}
}
