import com.fasterxml.jackson.databind.InjectableValues;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.util.Map;
import org.apache.druid.data.input.MapBasedInputRow;
import org.apache.druid.data.input.impl.DimensionsSpec;
import org.apache.druid.guice.BuiltInTypesModule;
import org.apache.druid.jackson.DefaultObjectMapper;
import org.apache.druid.java.util.common.Intervals;
import org.apache.druid.math.expr.ExprMacroTable;
import org.apache.druid.query.aggregation.AggregatorFactory;
import org.apache.druid.query.aggregation.hyperloglog.HyperUniquesSerde;
import org.apache.druid.segment.IndexIO;
import org.apache.druid.segment.IndexMerger;
import org.apache.druid.segment.IndexSpec;
import org.apache.druid.segment.column.ColumnConfig;
import org.apache.druid.segment.incremental.IncrementalIndex;
import org.apache.druid.segment.incremental.IncrementalIndexSchema;
import org.apache.druid.segment.incremental.OnheapIncrementalIndex;
import org.apache.druid.segment.serde.ComplexMetrics;
import org.apache.druid.segment.writeout.OnHeapMemorySegmentWriteOutMediumFactory;
import org.apache.druid.segment.writeout.SegmentWriteOutMediumFactory;

/** Writes segments with the code of Druid's own tasks. It runs on Druid 33 and on 37. */
public class WriteSegments {
  private static final ObjectMapper JSON = new DefaultObjectMapper();

  /** Reads a list of testserver.SegmentJob from standard input. */
  public static void main(String[] arguments) throws Exception {
    BuiltInTypesModule.registerHandlersAndSerde();
    ComplexMetrics.registerSerde("hyperUnique", new HyperUniquesSerde());
    JSON.setInjectableValues(
        new InjectableValues.Std().addValue(ExprMacroTable.class, ExprMacroTable.nil()));
    for (JsonNode job : JSON.readTree(System.in)) {
      IncrementalIndex index = index(job);
      for (JsonNode variant : job.get("Variants")) {
        merger(variant.get("Format").asInt())
            .persist(
                index,
                Intervals.of(job.get("Interval").asText()),
                new File(variant.get("Dir").asText()),
                JSON.treeToValue(variant.get("IndexSpec"), IndexSpec.class),
                null);
      }
    }
  }

  @SuppressWarnings("unchecked")
  private static IncrementalIndex index(JsonNode job) throws Exception {
    DimensionsSpec dimensions = JSON.treeToValue(job.get("DimensionsSpec"), DimensionsSpec.class);
    IncrementalIndex index =
        new OnheapIncrementalIndex.Builder()
            .setMaxRowCount(Integer.MAX_VALUE)
            .setIndexSchema(
                IncrementalIndexSchema.builder()
                    .withDimensionsSpec(dimensions)
                    .withMetrics(JSON.treeToValue(job.get("Metrics"), AggregatorFactory[].class))
                    .withRollup(job.get("Rollup").asBoolean())
                    .build())
            .build();
    for (JsonNode row : job.get("Rows")) {
      index.add(
          new MapBasedInputRow(
              row.get("__time").asLong(),
              dimensions.getDimensionNames(),
              JSON.treeToValue(row, Map.class)));
    }
    return index;
  }

  private static IndexMerger merger(int format) throws Exception {
    return (IndexMerger)
        Class.forName("org.apache.druid.segment.IndexMergerV" + format)
            .getConstructor(ObjectMapper.class, IndexIO.class, SegmentWriteOutMediumFactory.class)
            .newInstance(
                JSON,
                new IndexIO(JSON, ColumnConfig.DEFAULT),
                OnHeapMemorySegmentWriteOutMediumFactory.instance());
  }
}
