package main

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// style is an ANSI graphic rendition.
type style int

const (
	bold   style = 1
	faint  style = 2
	red    style = 31
	green  style = 32
	yellow style = 33
	cyan   style = 36
)

// screen writes the demo's output, in colour if that is a terminal.
type screen struct {
	colour bool
	// pause is how long a step stays to be read.
	pause time.Duration
}

func newScreen(pause time.Duration) screen {
	info, err := os.Stdout.Stat()
	return screen{colour: err == nil && info.Mode()&os.ModeCharDevice != 0 && os.Getenv("NO_COLOR") == "", pause: pause}
}

func (s screen) paint(with style, text string) string {
	if !s.colour {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", with, text)
}

func (s screen) heading(text string) { fmt.Printf("\n%s\n", s.paint(bold, "==> "+text)) }

func (s screen) aside(text string) { fmt.Printf("\n    %s\n", s.paint(faint, text)) }

func (s screen) conclusion(text string) { fmt.Printf("\n    %s\n", s.paint(bold, text)) }

func (s screen) command(line, output string) {
	fmt.Printf("\n    %s\n", s.paint(cyan, "$ "+line))
	for line := range strings.Lines(output) {
		fmt.Printf("    %s\n", strings.TrimRight(line, " \n"))
	}
}

var verdictStyles = map[verdict]style{succeeded: green, saved: green, failed: red, rejected: yellow}

func (s screen) call(c call) {
	line := fmt.Sprintf("    GET %s  %s  %4d ms  %s", c.path, s.paint(verdictStyles[c.verdict], fmt.Sprint(c.status)), c.took.Milliseconds(), s.paint(faint, c.mark))
	fmt.Println(strings.TrimRight(line, " "))
}

// timelines shows a line for each route, with a character for each of its calls.
func (s screen) timelines(routes ...calls) {
	symbols := map[verdict]string{succeeded: ".", saved: ".", failed: "x", rejected: "-"}
	for _, route := range routes {
		fmt.Printf("    GET %-8s ", route[0].path)
		for _, c := range route {
			fmt.Print(s.paint(verdictStyles[c.verdict], symbols[c.verdict]))
		}
		fmt.Println()
	}
	fmt.Printf("    %s\n", s.paint(faint, ". succeeded   x failed at payments   - rejected at once by the agent"))
}
