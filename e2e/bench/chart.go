package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"
)

// The chart's layout, in pixels.
const (
	chartWidth = 760
	barsLeft   = 100
	barsWidth  = 520
	barHeight  = 12
	rowHeight  = 3*barHeight + 14
	rowsTop    = 64
)

var series = []struct {
	name, color string
	time        func(timing) time.Duration
}{
	{"pgweave", "#1a7f5a", func(t timing) time.Duration { return t.ours }},
	{"Trino (the faster version)", "#c2568f", timing.peer},
	{"MongoDB's share alone", "#a5adb5", func(t timing) time.Duration { return t.floor }},
}

// drawChart writes a bar chart, in which each query is scaled to its own longest time.
func drawChart(file string, timings []timing) error {
	lead, ok := leadOf(timings)
	if !ok {
		return errors.New("the chart needs a Trino")
	}
	var svg bytes.Buffer
	text := func(x, y int, attributes, content string) {
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, attributes, content)
	}
	bar := func(x, y int, width float64, color string) {
		fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=%q/>\n", x, y, width, barHeight-1, color)
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" font-family="sans-serif" font-size="11" fill="#1f2328">
<rect width="100%%" height="100%%" fill="white"/>
`, chartWidth, rowsTop+rowHeight*len(timings))
	text(barsLeft, 22, `font-size="14" font-weight="bold"`, fmt.Sprintf("Time for each query: Trino takes %.1f times as long, by geometric mean", lead.mean))
	for i, s := range series {
		bar(barsLeft+180*i, 36, barHeight, s.color)
		text(barsLeft+180*i+18, 46, "", s.name)
	}
	for row, t := range timings {
		top := rowsTop + row*rowHeight
		text(barsLeft-10, top+2*barHeight-2, `text-anchor="end" font-size="13"`, t.name)
		text(chartWidth-12, top+2*barHeight-2, `text-anchor="end" font-size="13" font-weight="bold"`, fmt.Sprintf("%.1f×", ratio(t.peer(), t.ours)))
		for i, s := range series {
			width := max(1, barsWidth*ratio(s.time(t), max(t.ours, t.peer(), t.floor)))
			bar(barsLeft, top+i*barHeight, width, s.color)
			text(barsLeft+int(width)+5, top+i*barHeight+10, "", millis(s.time(t))+" ms")
		}
	}
	svg.WriteString("</svg>\n")
	return os.WriteFile(file, svg.Bytes(), 0o644)
}
