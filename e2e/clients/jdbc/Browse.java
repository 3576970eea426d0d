import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Timestamp;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.StringJoiner;
import java.util.TimeZone;
import java.util.UUID;

/** Uses a server as a BI tool does, and prints all that it learns. */
final class Browse {
  private static final String SCHEMA = "public";
  private static final String[] TABLES = {"customers", "orders", "order_lines", "events"};

  public static void main(String[] args) throws SQLException {
    TimeZone.setDefault(TimeZone.getTimeZone("America/St_Johns"));
    try (Connection conn = DriverManager.getConnection(System.getenv("JDBC_URL"))) {
      describeServer(conn);
      listObjects(conn.getMetaData());
      describeResult(conn);
      switchToBinary(conn);
      fetchInSteps(conn);
      useTemporaryTable(conn);
      cancel(conn);
    }
  }

  private static void describeServer(Connection conn) throws SQLException {
    DatabaseMetaData meta = conn.getMetaData();
    say(meta.getDatabaseProductName(), meta.getDatabaseMajorVersion(), meta.getUserName());
    say(conn.getCatalog(), conn.getSchema(), conn.getTransactionIsolation(), conn.isValid(60));
    say(meta.getMaxColumnNameLength(), meta.getMaxColumnsInIndex(), meta.isReadOnly());
    say(meta.getDefaultTransactionIsolation(), meta.getSQLKeywords());
  }

  private static void listObjects(DatabaseMetaData meta) throws SQLException {
    printSome("catalogs", meta.getCatalogs(), meta.getConnection().getCatalog());
    print("schemas", meta.getSchemas());
    print("table types", meta.getTableTypes());
    print("tables", meta.getTables(null, null, "%", new String[] {"TABLE", "VIEW"}));
    print("relations", meta.getTables(null, SCHEMA, "%", null));
    print("system table", meta.getTables(null, "pg_catalog", "pg_class", null));
    print("columns", meta.getColumns(null, SCHEMA, "%", "%"));
    print("columns by pattern", meta.getColumns(null, null, "order\\_l%", "%i%"));
    for (String table : TABLES) {
      print("primary keys", meta.getPrimaryKeys(null, SCHEMA, table));
      print("imported keys", meta.getImportedKeys(null, SCHEMA, table));
      print("exported keys", meta.getExportedKeys(null, SCHEMA, table));
      print("indexes", meta.getIndexInfo(null, SCHEMA, table, false, true), "CARDINALITY", "PAGES");
      print("row identifier", meta.getBestRowIdentifier(null, SCHEMA, table, 0, true));
    }
    print("reference", meta.getCrossReference(null, SCHEMA, "customers", null, SCHEMA, "orders"));
    print("version columns", meta.getVersionColumns(null, SCHEMA, "orders"));
    printSome("table privileges", meta.getTablePrivileges(null, SCHEMA, "orders"), "SELECT");
    printSome("column privileges", meta.getColumnPrivileges(null, SCHEMA, "orders", "%"), "SELECT");
    print("procedures", meta.getProcedures(null, SCHEMA, "%"));
    print("procedure columns", meta.getProcedureColumns(null, SCHEMA, "%", "%"));
    print("functions", meta.getFunctions(null, null, "split_part"), "REMARKS");
    print("function columns", meta.getFunctionColumns(null, null, "make_date", "%"));
    print("user types", meta.getUDTs(null, SCHEMA, "%", new int[] {java.sql.Types.DISTINCT}));
    print("client properties", meta.getClientInfoProperties());
    printSome("types", meta.getTypeInfo(), "int4", "numeric", "varchar", "timestamptz", "_text");
  }

  private static void describeResult(Connection conn) throws SQLException {
    String sql = "SELECT c.id AS k, email, total, total * 2 FROM customers c, orders WHERE false";
    try (PreparedStatement statement = conn.prepareStatement(sql)) {
      ResultSetMetaData meta = statement.getMetaData();
      for (int i = 1; i <= meta.getColumnCount(); i++) {
        say(meta.getColumnLabel(i), meta.getColumnTypeName(i), meta.getTableName(i));
        say(meta.getPrecision(i), meta.getScale(i), meta.isNullable(i), meta.isAutoIncrement(i));
      }
    }
  }

  /** From its sixth run on, a statement is named and its results are binary. */
  private static void switchToBinary(Connection conn) throws SQLException {
    String sql =
        "SELECT * FROM \"Every Type\" WHERE n4 IS NULL OR (n4 = ? AND exact > ? AND day < ?"
            + " AND instant > ? AND id <> ? AND words = ? AND n8 <> ALL (?)) ORDER BY n4";
    try (PreparedStatement typed = conn.prepareStatement(sql);
        PreparedStatement events = conn.prepareStatement("TABLE events ORDER BY 1 LIMIT ?")) {
      for (int run = 1; run <= 7; run++) {
        typed.setInt(1, 4);
        typed.setBigDecimal(2, new BigDecimal("0.5"));
        typed.setObject(3, LocalDate.of(2030, 1, 1));
        typed.setTimestamp(4, new Timestamp(0));
        typed.setObject(5, new UUID(1, 2));
        typed.setString(6, "zoë's");
        typed.setArray(7, conn.createArrayOf("int8", new Long[] {1L, 2L}));
        print("run " + run, typed.executeQuery());
        events.setLong(1, 2);
        print("events", events.executeQuery());
      }
    }
  }

  /** Two results stay suspended while the catalog is read. */
  private static void fetchInSteps(Connection conn) throws SQLException {
    conn.setAutoCommit(false);
    try (Statement one = conn.createStatement();
        Statement other = conn.createStatement()) {
      one.setFetchSize(700);
      other.setFetchSize(999);
      ResultSet up = one.executeQuery("SELECT n FROM events ORDER BY n");
      ResultSet down = other.executeQuery("SELECT n FROM events, customers ORDER BY n DESC");
      while (up.next() && down.next()) {
        if (up.getRow() % 1000 == 0) {
          say(up.getInt(1), down.getInt(1));
          print("meanwhile", conn.getMetaData().getPrimaryKeys(null, SCHEMA, "orders"));
        }
      }
      Savepoint before = conn.setSavepoint();
      attempt(one, "SELECT 1 GROUP BY 2");
      conn.rollback(before);
      one.setMaxRows(2);
      print("at most two", one.executeQuery("SELECT id FROM customers ORDER BY id"));
    }
    conn.commit();
    conn.setAutoCommit(true);
  }

  private static void useTemporaryTable(Connection conn) throws SQLException {
    try (Statement statement = conn.createStatement();
        PreparedStatement insert = conn.prepareStatement("INSERT INTO \"#t\" VALUES (?)")) {
      statement.execute("CREATE LOCAL TEMPORARY TABLE \"#t\" (id INTEGER) ON COMMIT PRESERVE ROWS");
      for (int id = 2; id < 10; id++) {
        insert.setInt(1, id);
        insert.addBatch();
      }
      say(insert.executeBatch().length);
      String join = "SELECT name FROM \"#t\" JOIN customers USING (id) ORDER BY 1";
      print("joined", statement.executeQuery(join));
      statement.execute("DROP TABLE \"#t\"");
    }
  }

  private static void cancel(Connection conn) throws SQLException {
    try (Statement statement = conn.createStatement()) {
      statement.setQueryTimeout(1);
      attempt(statement, "SELECT pg_sleep(100)");
      statement.setQueryTimeout(0);
      print("after the cancel", statement.executeQuery("SELECT 1"));
    }
  }

  private static void attempt(Statement statement, String sql) {
    try {
      say(statement.execute(sql));
    } catch (SQLException e) {
      say(e.getSQLState());
    }
  }

  private static void say(Object... values) {
    System.out.println(java.util.Arrays.toString(values));
  }

  private static void print(String title, ResultSet result, String... skipped) throws SQLException {
    say(title, String.join("\n", lines(result, List.of(skipped))));
  }

  /** Prints, sorted, the rows that have one of these values. */
  private static void printSome(String title, ResultSet result, String... values)
      throws SQLException {
    for (String line : lines(result, List.of()).stream().sorted().toList()) {
      if (List.of(values).stream().anyMatch(value -> line.contains("=" + value + "|"))) {
        say(title, line);
      }
    }
  }

  private static List<String> lines(ResultSet result, List<String> skipped) throws SQLException {
    List<String> lines = new ArrayList<>();
    ResultSetMetaData meta = result.getMetaData();
    while (result.next()) {
      StringJoiner line = new StringJoiner("|", "", "|");
      for (int i = 1; i <= meta.getColumnCount(); i++) {
        Object value = result.getObject(i);
        if (value instanceof byte[] bytes) {
          value = HexFormat.of().formatHex(bytes);
        }
        if (value != null && !skipped.contains(meta.getColumnLabel(i).toUpperCase())) {
          line.add(meta.getColumnLabel(i) + "=" + value);
        }
      }
      lines.add(line.toString());
    }
    return lines;
  }
}
