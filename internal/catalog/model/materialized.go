package model

import "time"

// RefreshOption is the option of a materialized view that has it refreshed on a schedule.
const RefreshOption = "refresh_interval"

// Materialization is what makes a view a materialized one.
type Materialization struct {
	// Generation names the stored rows, and is empty while there are none. Each refresh stores
	// its rows under a new name, so the catalog's commit is what shows them.
	Generation string    `json:",omitempty"`
	Refreshed  time.Time `json:",omitzero"` // when the reading of those rows began
	// Every is the time between scheduled refreshes, or 0.
	Every time.Duration `json:",omitempty"`
}
