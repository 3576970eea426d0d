package testserver

import "testing"

func TestMySQLAndMariaDBIgnoreCase(t *testing.T) {
	for name, database := range map[string]func(testing.TB) string{"mysql": MySQL, "mariadb": MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var equal bool
			err := ConnectMySQL(t, database(t)).QueryRow("SELECT 'a' = 'A'").Scan(&equal)
			if err != nil || !equal {
				t.Fatalf("got %v, %v", equal, err)
			}
		})
	}
}
