{{- define "pgweave.literal" -}}
'{{ toString . | replace "'" "''" }}'
{{- end }}

{{/*
pgweave runs a statement of --init when it is new, and undoes none. So whatever the values
leave out is revoked in so many words.
*/}}
{{- define "pgweave.init" -}}
{{- range $name, $source := .Values.sources }}
  {{- range $option, $value := merge (dict "writable" (toString (default false $source.writable))) (default dict $source.options) }}
ALTER SERVER "{{ $name }}" OPTIONS (ADD "{{ $option }}" {{ include "pgweave.literal" $value }});
  {{- end }}
  {{- $login := list }}
  {{- with $source.user }}{{ $login = append $login (print "user " (include "pgweave.literal" .)) }}{{ end }}
  {{- if $source.passwordSecret }}{{ $login = append $login (print "password_file '/etc/pgweave/config/password-" $name "'") }}{{ end }}
  {{- if $login }}
CREATE USER MAPPING FOR PUBLIC SERVER "{{ $name }}" OPTIONS ({{ join ", " $login }});
  {{- else }}
DROP USER MAPPING IF EXISTS FOR PUBLIC SERVER "{{ $name }}";
  {{- end }}
{{- end }}

{{- $revokes := list }}
{{- range $name, $role := .Values.roles }}
CREATE ROLE "{{ $name }}" CONNECTION LIMIT {{ dig "connectionLimit" -1 $role | int }}
  {{- if $role.passwordSecret }} LOGIN PASSWORD :'{{ include "pgweave.passwordVariable" $name }}'{{ end }};
  {{- range $schema, $_ := $.Values.sources }}
    {{- $granted := "" }}
    {{- $revoked := "ALL" }}
    {{- if has $schema (default list $role.write) }}
      {{- $granted = "SELECT, INSERT, UPDATE, DELETE, TRUNCATE" }}{{ $revoked = "" }}
    {{- else if has $schema (default list $role.read) }}
      {{- $granted = "SELECT" }}{{ $revoked = "INSERT, UPDATE, DELETE, TRUNCATE" }}
    {{- end }}
    {{- if $granted }}
GRANT USAGE ON SCHEMA "{{ $schema }}" TO "{{ $name }}";
ALTER DEFAULT PRIVILEGES IN SCHEMA "{{ $schema }}" GRANT {{ $granted }} ON TABLES TO "{{ $name }}";
GRANT {{ $granted }} ON ALL TABLES IN SCHEMA "{{ $schema }}" TO "{{ $name }}";
    {{- else }}
      {{- $revokes = append $revokes (printf "REVOKE ALL ON SCHEMA %q FROM %q CASCADE;" $schema $name) }}
    {{- end }}
    {{- if $revoked }}
      {{- $revokes = append $revokes (printf "ALTER DEFAULT PRIVILEGES IN SCHEMA %q REVOKE %s ON TABLES FROM %q;" $schema $revoked $name) }}
      {{- $revokes = append $revokes (printf "REVOKE %s ON ALL TABLES IN SCHEMA %q FROM %q CASCADE;" $revoked $schema $name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{ join "\n" $revokes }}
{{ .Values.initSQL }}
{{- end }}
