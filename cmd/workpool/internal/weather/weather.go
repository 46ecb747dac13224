// Package weather generates the demo data: readings of weather stations, the same
// on every machine.
package weather

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// The shape of the data. A query by region finds stationsPerRegion × hours readings.
const (
	regionsPerZone    = 20
	stationsPerRegion = 4
	hours             = 50
)

var zones = []string{"north", "east", "south", "west", "central"}

// A Reading is what a station measured in one hour.
type Reading struct {
	Region       string    `bson:"region"`
	Station      int       `bson:"station"`
	TakenAt      time.Time `bson:"taken_at"`
	TemperatureC float64   `bson:"temperature_c"`
	WindKPH      float64   `bson:"wind_kph"`
}

// Regions returns the names of the regions, such as "north-01".
func Regions() []string {
	var names []string
	for _, zone := range zones {
		for i := range regionsPerZone {
			names = append(names, fmt.Sprintf("%s-%02d", zone, i+1))
		}
	}
	return names
}

// Readings returns all the readings in the order in which they were taken, so that
// those of one region lie scattered.
func Readings() []Reading {
	random := rand.New(rand.NewPCG(1, 2))
	first := time.Date(2025, time.June, 1, 0, 0, 0, 0, time.UTC)
	regions := Regions()
	var readings []Reading
	for hour := range hours {
		daylight := -math.Cos(2 * math.Pi * float64(hour-3) / 24)
		for station := range len(regions) * stationsPerRegion {
			readings = append(readings, Reading{
				Region:       regions[station/stationsPerRegion],
				Station:      station + 1,
				TakenAt:      first.Add(time.Duration(hour) * time.Hour),
				TemperatureC: tenths(15 + 6*daylight + 2*random.NormFloat64()),
				WindKPH:      tenths(12 * random.ExpFloat64()),
			})
		}
	}
	return readings
}

func tenths(x float64) float64 {
	return math.Round(10*x) / 10
}
