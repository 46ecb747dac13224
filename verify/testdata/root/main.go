// A program that imports only the root module.
package main

import (
	"context"
	"fmt"
	"log"
	"strconv"

	"github.com/workpool/workpool"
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
	fmt.Println("root module:", pool.Stats())
}
