CACHE := $(if $(filter Darwin,$(shell uname)),$(HOME)/Library/Caches,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))/pgweave
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
MVN := $(or $(shell command -v mvn),JAVA_HOME=$(CACHE)/java25/lib/jvm $(CACHE)/java25/bin/mvn)
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX ?= $(HOME)/.local
DIST ?= dist
PACKAGE = pgweave-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)
# The tag leaves out parts of Google's SDK that only its gRPC client uses.
RELEASE_BUILD = go build -tags disable_grpc_modules -ldflags '-s -w -X main.release=$(VERSION)'
LINT_VERSION := 2.16.0
LINT := $(CACHE)/bin/golangci-lint

# Each folder in the cache, with the conda-forge packages that it holds.
SERVERS := kubernetes postgres17 mongodb7 mongodb8 mysql8 prometheus seaweedfs
kubernetes := kubernetes-helm kubernetes-server etcd
postgres17 := postgresql=17
mongodb7 := mongodb=7.0 mongo-tools
mongodb8 := mongodb=8.0
mysql8 := mysql-server=8.4
prometheus := prometheus
seaweedfs := seaweedfs=4
trino434 := trino-server=434
java17 := openjdk=17
java25 := openjdk=25 maven
clients := python=3.15 pip psqlodbc=17

.PHONY: build install dist test quick race lint bench servers clients druid linter

build:
	go build -o bin/pgweave ./cmd/proxy

install:
	$(RELEASE_BUILD) -o "$(DESTDIR)$(PREFIX)/bin/pgweave" ./cmd/proxy

# An archive for this platform, with the manual and the chart.
dist:
	$(RELEASE_BUILD) -o "$(DIST)/$(PACKAGE)/pgweave" ./cmd/proxy
	cp -R README.md CHANGELOG.md docs charts "$(DIST)/$(PACKAGE)"
	tar -C "$(DIST)" -czf "$(DIST)/$(PACKAGE).tar.gz" "$(PACKAGE)"
	rm -r "$(DIST)/$(PACKAGE)"

# Everything, on real servers.
test: servers clients druid
	@PATH="$$PATH:/usr/sbin" command -v mariadbd >/dev/null || \
		{ echo "The tests need MariaDB. Install mariadb-server-core and mariadb-client-core (Debian) or mariadb (Homebrew)." >&2; exit 1; }
	go test -timeout 30m ./...

# The text cases, and the packages that need no MongoDB or MySQL of their own.
quick: servers
	go test ./e2e $$(go list ./... | grep -v -e /e2e -e /adapters -e /fdwtest)

# The server is built with the race detector, and so are the tests that run its code themselves.
# RACE_E2E=./e2e/... runs all the end-to-end tests on it.
RACE_E2E := ./e2e ./e2e/server ./e2e/operations ./e2e/catalog ./e2e/engine ./fdw/fdwtest
race: servers
	go build -race -ldflags=-w -o bin/pgweave-race ./cmd/proxy
	go test -race -ldflags=-w -vet=off ./wire ./internal/... ./adapters/internal/... ./adapters/mongodb/remote
	TEST_PGWEAVE_BINARY=$(CURDIR)/bin/pgweave-race go test -timeout 0 -vet=off $(RACE_E2E)

lint: linter clients
	go vet ./...
	$(LINT) run
	$(CACHE)/clients/bin/ruff check --no-cache e2e/clients/python
	$(CACHE)/clients/bin/ruff format --no-cache --check e2e/clients/python
	$(MVN) --quiet --batch-mode --file e2e/clients/jdbc checkstyle:check
	$(MVN) --quiet --batch-mode --file e2e/testserver/druid checkstyle:check
	$(MVN) --quiet --batch-mode --file e2e/testserver/druid37 checkstyle:check

linter:
	@$(LINT) version 2>/dev/null | grep -q 'version $(LINT_VERSION) ' || \
		GOBIN=$(CACHE)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

# make bench ARGS='-part workload -query q1,top10'. See docs/testing.md.
bench: servers clients druid $(CACHE)/trino434/bin $(CACHE)/trino476/lib
	go run ./e2e/bench $(ARGS)

$(CACHE)/trino476/lib: | $(CACHE)/java25/bin
	$(MVN) --quiet --batch-mode dependency:copy -Dartifact=io.trino:trino-server:476:tar.gz -DoutputDirectory=$(@D)
	tar -xzf $(@D)/trino-server-476.tar.gz -C $(@D) --strip-components 1 || { rm -rf $(@D); exit 1; }
	rm $(@D)/trino-server-476.tar.gz

servers: $(SERVERS:%=$(CACHE)/%/bin)

# Druid, a newer Druid's library that writes segments, and Kafka.
druid: $(CACHE)/druid33/classes $(CACHE)/druid37/jars $(CACHE)/kafka4/jars

$(CACHE)/druid33/classes: $(wildcard e2e/testserver/druid/src/*.java) $(CACHE)/druid33/jars | $(CACHE)/java17/bin
	$(CACHE)/java17/bin/javac -proc:none -cp '$(@D)/jars/*' -d $@ $(filter %.java,$^)
	mkdir -p $@/META-INF/services
	echo PostgresModule > $@/META-INF/services/org.apache.druid.initialization.DruidModule
	touch $@

$(CACHE)/druid33/jars: e2e/testserver/druid/pom.xml
$(CACHE)/druid37/jars: e2e/testserver/druid37/pom.xml
$(CACHE)/kafka4/jars: e2e/testserver/kafka/pom.xml
$(CACHE)/druid33/jars $(CACHE)/druid37/jars $(CACHE)/kafka4/jars: | $(CACHE)/java25/bin
	cmp -s $^ $@.xml || { rm -rf $@ && \
		$(MVN) --quiet --batch-mode --file $^ dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory=$@ && cp $^ $@.xml; }

# The drivers that e2e/clients runs.
clients: $(CACHE)/clients/requirements.txt $(CACHE)/pgjdbc/current.jar

$(CACHE)/clients/requirements.txt: e2e/clients/python/requirements.txt | $(CACHE)/clients/bin
	cmp -s $< $@ || $(@D)/bin/python -m pip install --quiet --root-user-action ignore --requirement $<
	cp $< $@

$(CACHE)/pgjdbc/current.jar: e2e/clients/jdbc/pom.xml | $(CACHE)/java25/bin
	$(MVN) --quiet --batch-mode --file $< dependency:copy -DoutputDirectory=$(@D)
	touch $@

$(CACHE)/%/bin:
	@test -n "$(CONDA)" || { \
		echo "Install micromamba, mamba or conda, or else put $($*) (conda-forge's names) into $(@D)." >&2; exit 1; }
	$(CONDA) create --quiet --yes --prefix $(@D) --override-channels --channel conda-forge $($*) || { rm -rf $(@D); exit 1; }
