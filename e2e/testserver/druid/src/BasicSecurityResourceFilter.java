package org.apache.druid.security.basic;

import com.google.inject.Inject;
import org.apache.druid.server.http.security.ConfigResourceFilter;
import org.apache.druid.server.security.AuthorizerMapper;

/** Replaces the one class of druid-basic-security 27 that does not load on Druid 33. */
public class BasicSecurityResourceFilter extends ConfigResourceFilter {
  /** Guards the security API as Druid guards its configuration. */
  @Inject
  public BasicSecurityResourceFilter(AuthorizerMapper mapper) {
    super(mapper);
  }
}
