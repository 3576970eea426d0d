package main

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// answer gives the rows of a result as text.
type answer func() ([][]string, error)

const null = "NULL"

// cell is a value in a form that all the servers agree on.
type cell struct {
	number float64
	text   string
}

// Each server writes a time in UTC, or a date, in its own way.
var moment = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[ T](?:00:00:00\.?0*|([\d:]{8}(?:\.\d*[1-9])?)\.?0*)(?:Z|\+00| UTC)?$`)

func parseCell(text string) cell {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return cell{number: number}
	}
	if parts := moment.FindStringSubmatch(text); parts != nil {
		text = parts[1] + parts[2]
	}
	return cell{text: text}
}

// compareCells lets sums of doubles differ by their order of addition.
func compareCells(a, b cell) int {
	if math.Abs(a.number-b.number) <= 1e-9*math.Abs(a.number) {
		return strings.Compare(a.text, b.text)
	}
	return cmp.Compare(a.number, b.number)
}

func compareRows(a, b []cell) int { return slices.CompareFunc(a, b, compareCells) }

func (a answer) sorted() ([][]cell, error) {
	rows, err := a()
	parsed := make([][]cell, len(rows))
	for i, row := range rows {
		parsed[i] = make([]cell, len(row))
		for c, text := range row {
			parsed[i][c] = parseCell(text)
		}
	}
	slices.SortFunc(parsed, compareRows)
	return parsed, err
}

// agree compares two answers as multisets.
func agree(ours, theirs answer) error {
	a, errOurs := ours.sorted()
	b, errTheirs := theirs.sorted()
	if err := cmp.Or(errOurs, errTheirs); err != nil {
		return err
	}
	if len(a) != len(b) {
		return fmt.Errorf("pgweave gives %d rows, and its peer %d", len(a), len(b))
	}
	for i := range a {
		if compareRows(a[i], b[i]) != 0 {
			return fmt.Errorf("pgweave gives %v, and its peer %v", a[i], b[i])
		}
	}
	return nil
}
