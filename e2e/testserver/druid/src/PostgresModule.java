import com.google.common.base.Supplier;
import com.google.inject.Binder;
import com.google.inject.Inject;
import com.google.inject.Key;
import org.apache.druid.guice.LazySingleton;
import org.apache.druid.guice.PolyBind;
import org.apache.druid.guice.SQLMetadataStorageDruidModule;
import org.apache.druid.initialization.DruidModule;
import org.apache.druid.metadata.MetadataStorageActionHandlerFactory;
import org.apache.druid.metadata.MetadataStorageConnector;
import org.apache.druid.metadata.MetadataStorageConnectorConfig;
import org.apache.druid.metadata.MetadataStorageProvider;
import org.apache.druid.metadata.MetadataStorageTablesConfig;
import org.apache.druid.metadata.NoopMetadataStorageProvider;
import org.apache.druid.metadata.PostgreSQLMetadataStorageActionHandlerFactory;
import org.apache.druid.metadata.SQLMetadataConnector;
import org.apache.druid.segment.metadata.CentralizedDatasourceSchemaConfig;
import org.skife.jdbi.v2.DBI;
import org.skife.jdbi.v2.Handle;

/** Keeps Druid's metadata in PostgreSQL. Druid's own code makes and fills the tables. */
public class PostgresModule extends SQLMetadataStorageDruidModule implements DruidModule {
  private static final String TYPE = "postgresql";

  /** Registers the value of druid.metadata.storage.type. */
  public PostgresModule() {
    super(TYPE);
  }

  @Override
  public void configure(Binder binder) {
    super.configure(binder);
    bind(binder, MetadataStorageProvider.class, NoopMetadataStorageProvider.class);
    bind(binder, MetadataStorageConnector.class, Connector.class);
    bind(binder, SQLMetadataConnector.class, Connector.class);
    bind(
        binder,
        MetadataStorageActionHandlerFactory.class,
        PostgreSQLMetadataStorageActionHandlerFactory.class);
  }

  private static <T> void bind(Binder binder, Class<T> api, Class<? extends T> by) {
    PolyBind.optionBinder(binder, Key.get(api)).addBinding(TYPE).to(by).in(LazySingleton.class);
  }

  static class Connector extends SQLMetadataConnector {
    private final DBI dbi;

    @Inject
    Connector(
        Supplier<MetadataStorageConnectorConfig> config,
        Supplier<MetadataStorageTablesConfig> tables,
        CentralizedDatasourceSchemaConfig schemas) {
      super(config, tables, schemas);
      var source = getDatasource();
      source.setDriverClassName("org.postgresql.Driver");
      dbi = new DBI(source);
    }

    @Override
    public DBI getDBI() {
      return dbi;
    }

    @Override
    public String getPayloadType() {
      return "BYTEA";
    }

    @Override
    public String getSerialType() {
      return "BIGSERIAL";
    }

    @Override
    public String getQuoteString() {
      return "\\\"";
    }

    @Override
    public int getStreamingFetchSize() {
      return 100;
    }

    @Override
    public String limitClause(int rows) {
      return "LIMIT " + rows;
    }

    @Override
    public boolean tableExists(Handle handle, String name) {
      String sql = "SELECT 1 FROM pg_tables WHERE schemaname = 'public' AND tablename ILIKE :name";
      return !handle.createQuery(sql).bind("name", name).list().isEmpty();
    }
  }
}
