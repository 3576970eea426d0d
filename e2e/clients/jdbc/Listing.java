import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;

/**
 * Lists the tables and columns of a schema. For each JDBC URL that it reads, it connects and prints
 * the nanoseconds that the listing took, its rows, and a hash of them.
 */
final class Listing {
  private long rows;
  private long hash;

  public static void main(String[] args) throws SQLException {
    java.util.Scanner urls = new java.util.Scanner(System.in);
    while (urls.hasNextLine()) {
      try (Connection conn = DriverManager.getConnection(urls.nextLine())) {
        new Listing().run(conn.getMetaData(), args[0]);
      }
    }
  }

  private void run(DatabaseMetaData meta, String schema) throws SQLException {
    long start = System.nanoTime();
    read(meta.getTables(null, schema, "%", new String[] {"TABLE"}), "TABLE_NAME", "TABLE_TYPE");
    read(meta.getColumns(null, schema, "%", "%"), "TABLE_NAME", "COLUMN_NAME", "TYPE_NAME");
    System.out.println((System.nanoTime() - start) + " " + rows + " " + hash);
  }

  private void read(ResultSet result, String... columns) throws SQLException {
    for (; result.next(); rows++) {
      for (String column : columns) {
        hash = 31 * hash + result.getString(column).hashCode();
      }
    }
  }
}
