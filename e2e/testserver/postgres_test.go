package testserver

import "testing"

func TestPostgresIsTheOracle(t *testing.T) {
	const want = "17 C.UTF-8 UTC É 2024-07-01 14:00:00"
	var got string
	err := Connect(t, Postgres(t)).QueryRow(t.Context(), `
		SELECT concat_ws(' ', left(current_setting('server_version'), 2), datcollate, current_setting('TimeZone'),
			upper('é'), timestamptz '2024-07-01 12:00Z' AT TIME ZONE 'Europe/Paris')
		FROM pg_database WHERE datname = current_database()`).Scan(&got)
	if err != nil || got != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}
