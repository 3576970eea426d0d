<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Fetches Kafka, which feeds Druid's real-time tasks. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>pgweave</groupId>
  <artifactId>kafka-for-tests</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.1.1</version>
    </dependency>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-tools</artifactId>
      <version>4.1.1</version>
    </dependency>
  </dependencies>
  <build>
    <directory>../../../bin/kafka</directory>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
