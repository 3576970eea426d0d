package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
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

// chart sets pgweave beside a peer and a third time, for each query.
type chart struct {
	title  string
	series [3]string // pgweave first, then the peer
	rows   []chartRow
}

type chartRow struct {
	name  string
	times [3]time.Duration
}

var seriesColors = [3]string{"#1a7f5a", "#c2568f", "#a5adb5"}

// draw writes a bar chart, in which each query is scaled to its own longest time.
func (c chart) draw(file string) error {
	var svg bytes.Buffer
	text := func(x, y int, attributes, content string) {
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, attributes, content)
	}
	bar := func(x, y int, width float64, color string) {
		fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=%q/>\n", x, y, width, barHeight-1, color)
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" font-family="sans-serif" font-size="11" fill="#1f2328">
<rect width="100%%" height="100%%" fill="white"/>
`, chartWidth, rowsTop+rowHeight*len(c.rows))
	text(barsLeft, 22, `font-size="14" font-weight="bold"`, c.title)
	for i, name := range c.series {
		bar(barsLeft+180*i, 36, barHeight, seriesColors[i])
		text(barsLeft+180*i+18, 46, "", name)
	}
	for row, t := range c.rows {
		top := rowsTop + row*rowHeight
		text(barsLeft-10, top+2*barHeight-2, `text-anchor="end" font-size="13"`, t.name)
		text(chartWidth-12, top+2*barHeight-2, `text-anchor="end" font-size="13" font-weight="bold"`, fmt.Sprintf("%.1f×", ratio(t.times[1], t.times[0])))
		for i, took := range t.times {
			width := max(1, barsWidth*ratio(took, slices.Max(t.times[:])))
			bar(barsLeft, top+i*barHeight, width, seriesColors[i])
			text(barsLeft+int(width)+5, top+i*barHeight+10, "", millis(took)+" ms")
		}
	}
	svg.WriteString("</svg>\n")
	return os.WriteFile(file, svg.Bytes(), 0o644)
}
