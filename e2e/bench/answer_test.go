package main

import (
	"math"
	"testing"
	"time"
)

func rowsOf(rows ...[]string) answer { return func() ([][]string, error) { return rows, nil } }

func TestAgree(t *testing.T) {
	ours := rowsOf([]string{"a", "1995-03-01 00:00:00+00", "1234567.8900000001"}, []string{"b", null, "2"})
	if err := agree(ours, rowsOf([]string{"b", null, "2.0"}, []string{"a", "1995-03-01 00:00:00.000", "1.23456789E6"})); err != nil {
		t.Error(err)
	}
	for name, theirs := range map[string]answer{
		"a cent": rowsOf([]string{"a", "1995-03-01", "1234567.88"}, []string{"b", null, "2"}),
		"a day":  rowsOf([]string{"a", "1995-03-02", "1234567.89"}, []string{"b", null, "2"}),
		"a NULL": rowsOf([]string{"a", "1995-03-01", "1234567.89"}, []string{"b", "0", "2"}),
		"a row":  rowsOf([]string{"a", "1995-03-01", "1234567.89"}),
	} {
		if agree(ours, theirs) == nil {
			t.Errorf("answers that differ by %s agree", name)
		}
	}
}

func TestLeadIsOverTheFasterTrino(t *testing.T) {
	got, _ := leadOf([]timing{{ours: 10, peers: []time.Duration{90, 20}}, {ours: 10, peers: []time.Duration{80, 0}}})
	if math.Abs(got.mean-4) > 1e-6 || math.Abs(got.median-5) > 1e-6 || math.Abs(got.least-2) > 1e-6 {
		t.Errorf("got %+v", got)
	}
}
