// A program that imports each package of the root module, and no other module.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/poolhttp"
	"github.com/workpool/workpool/sweep"
)

func main() {
	pool, err := workpool.New(2)
	if err != nil {
		log.Fatal(err)
	}
	got, err := workpool.MapSlice(context.Background(), pool, []string{"1", "2"},
		func(_ context.Context, s string) (int, error) { return strconv.Atoi(s) })
	if err != nil || fmt.Sprint(got) != "[1 2]" {
		log.Fatal(got, err)
	}

	// A client and a server, each under a pool, and a short sweep of the calls between them.
	server := httptest.NewServer(poolhttp.Handler(pool, http.NotFoundHandler()))
	defer server.Close()
	calls, err := workpool.New(2)
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: poolhttp.Transport(calls, nil), Timeout: time.Minute}
	result, err := sweep.Run(context.Background(), func(context.Context) error {
		resp, err := client.Get(server.URL)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}, sweep.WithWorkers(1, 2), sweep.WithRounds(2), sweep.WithTasks(20), sweep.WithTuneTime(0), sweep.WithHold(0))
	if err != nil {
		log.Fatal(err)
	}
	if result.Sizes[0].Succeeded != 40 || min(pool.Stats().Submitted, calls.Stats().Submitted) < 80 {
		log.Fatal(result.Sizes, pool.Stats(), calls.Stats())
	}
	fmt.Println("root module:", pool.Stats())
	fmt.Println("package sweep:", result.Answer.Sentence)
}
