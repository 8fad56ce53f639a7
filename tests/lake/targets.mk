# Delta and Iceberg lag behind Spark, so these tests have their own pyspark: the oldest that is supported.
LAKE_VENV := .venv-lake
LAKE_JARS := .cache/lake-jars
SEAWEEDFS := .cache/seaweedfs

.PHONY: test-lake

test-lake: $(LAKE_VENV)/installed $(LAKE_JARS)/installed $(SEAWEEDFS)/bin/weed
	PATH="$(abspath $(LAKE_VENV))/bin:$(abspath $(SEAWEEDFS))/bin:$$PATH" LAKE_JARS="$(abspath $(LAKE_JARS))" \
		$(LAKE_VENV)/bin/pytest --timeout 300 $(or $(ARGS),tests/lake)

$(LAKE_VENV)/installed: pyproject.toml tests/lake/targets.mk
	$(PYTHON) -m venv $(LAKE_VENV)
	$(LAKE_VENV)/bin/pip install --quiet --editable . "pyspark==4.1.*" hatchling hypothesis pytest pytest-timeout
	touch $@

$(LAKE_JARS)/installed: tests/lake/pom.xml
	rm -rf $(LAKE_JARS)
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DincludeScope=runtime \
		-DexcludeGroupIds=org.apache.logging.log4j,org.slf4j,org.scala-lang \
		-DoutputDirectory="$(abspath $(LAKE_JARS))"
	touch $@

$(SEAWEEDFS)/bin/weed:
	micromamba create --quiet --yes --prefix "$(abspath $(SEAWEEDFS))" --override-channels --channel conda-forge seaweedfs=4.18
