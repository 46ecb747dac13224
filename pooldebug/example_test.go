package pooldebug_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/pooldebug"
)

func ExampleHandler() {
	api, err := workpool.New(64, workpool.WithName("api"))
	if err != nil {
		log.Panic(err)
	}
	defer api.Close()
	mailer, err := workpool.NewFunc(4, func(string) {}, workpool.WithName("mailer"))
	if err != nil {
		log.Panic(err)
	}
	defer mailer.Close()

	mux := http.NewServeMux()
	mux.Handle("/debug/workpool/", pooldebug.Handler(api, mailer))

	resume, err := mailer.Pause(context.Background())
	if err != nil {
		log.Panic(err)
	}
	defer resume()

	// A browser gets the page, and a program the same as JSON.
	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/debug/workpool/?format=json", nil))
	var report struct {
		Pools []struct {
			Name    string
			Verdict struct{ Text string }
		}
	}
	if err := json.NewDecoder(w.Body).Decode(&report); err != nil {
		log.Panic(err)
	}
	for _, pool := range report.Pools {
		fmt.Println(pool.Name, "is", pool.Verdict.Text)
	}
	// Output:
	// api is idle: 0 tasks done
	// mailer is paused: 0 of 4 places, none waiting
}
