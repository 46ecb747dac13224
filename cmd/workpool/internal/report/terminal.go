package report

import (
	"io"
	"os"
	"runtime"

	"golang.org/x/term"
)

// WantsColour reports whether w is a terminal on which colour is welcome.
func WantsColour(w io.Writer) bool {
	// The old Windows console prints escape codes as text. Windows Terminal sets this.
	capable := runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != ""
	return capable && terminalWidth(w) > 0 && os.Getenv("NO_COLOR") == ""
}

func terminalWidth(w io.Writer) int {
	f, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, err := term.GetSize(int(f.Fd()))
	if err != nil {
		return 0
	}
	return width
}
