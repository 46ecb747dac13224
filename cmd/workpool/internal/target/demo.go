package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
	"github.com/workpool/workpool/cmd/workpool/internal/weather"
)

// DemoName is the table or collection that holds the demo data.
const DemoName = "workpool_readings"

const (
	demoFilter = `{"region": "{{region}}"}`
	demoQuery  = "SELECT * FROM " + DemoName + " WHERE region = {{region}}"
	demoIndex  = "CREATE INDEX " + DemoName + "_region ON " + DemoName + " (region)"
	demoSchema = "CREATE TABLE " + DemoName + ` (
		region text NOT NULL,
		station integer NOT NULL,
		taken_at timestamptz NOT NULL,
		temperature_c double precision NOT NULL,
		wind_kph double precision NOT NULL)`
)

var (
	demoColumns = []string{"region", "station", "taken_at", "temperature_c", "wind_kph"}

	errDemoExists = errors.New(DemoName + " already exists, and was left as it is")
)

// LoadDemo puts the demo data in a MongoDB or PostgreSQL database, all of it or
// none, and returns the number of readings. It fails if [DemoName] exists.
func LoadDemo(ctx context.Context, spec Spec) (int, error) {
	spec.Address, spec.Conns = withLowerScheme(spec.Address), 1
	k, _ := spec.kind() // an unknown one loads nothing either
	if k.loadDemo == nil {
		return 0, errors.New("the demo data goes into a mongodb:// or postgres:// database")
	}
	readings := weather.Readings()
	if err := k.loadDemo(ctx, spec, readings); err != nil {
		return 0, cmp.Or(ctx.Err(), spec.redactor().Error(err))
	}
	return len(readings), nil
}

func demoValues(r weather.Reading) []any {
	return []any{r.Region, r.Station, r.TakenAt, r.TemperatureC, r.WindKPH}
}

// orDemo returns the user's query or filter with its parameters. If there is none
// it returns the demo's, whose parameters are all the regions unless a file is given.
func (s Spec) orDemo(text, demo string) (string, *params.Table, error) {
	if text == "" {
		text = demo
		if s.Params == "" {
			regions := &params.Table{Source: "the demo", Columns: params.Names(demo)}
			for _, region := range weather.Regions() {
				regions.Rows = append(regions.Rows, params.Row{Values: []string{region}})
			}
			return text, regions, nil
		}
	}
	table, err := params.New(s.Params, text)
	return text, table, err
}

func errNoDemo(flag string) error {
	return fmt.Errorf(`there is no demo data here: give %s, or run "workpool load-demo" first`, flag)
}
