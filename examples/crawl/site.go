package main

import (
	"fmt"
	"net/http"
	"strconv"
)

// site returns a site whose pages form a binary tree. Each also links home, to a
// page that does not exist, and out of the site.
func site(pages int) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler("/page/1", http.StatusFound))
	mux.HandleFunc("GET /page/{n}", func(w http.ResponseWriter, r *http.Request) {
		n, err := strconv.Atoi(r.PathValue("n"))
		if err != nil || n < 1 || n > pages {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `<!DOCTYPE html><title>Page %d</title>
<a href="/#top">Home</a> <a href="/missing">Missing</a> <a href="https://elsewhere.invalid/">Elsewhere</a>
`, n)
		for child := 2 * n; child <= min(2*n+1, pages); child++ {
			fmt.Fprintf(w, "<a href=\"%d\">Page %[1]d</a>\n", child)
		}
	})
	return mux
}
