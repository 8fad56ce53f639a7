# Older Sparks, each in an environment of its own. 3.5 has the libraries of Databricks 15.4, and Java 11.
VENV_35 ?= .venv-spark35
VENV_40 ?= .venv-spark40
PINS_35 := "pyspark[connect]==3.5.10" numpy==1.23.5 pyarrow==14.0.1 pandas==1.5.3
PINS_40 := "pyspark==4.0.*" numpy==2.1.3 pyarrow==19.0.1 pandas==2.2.3
TEST_LIBRARIES := chispa duckdb hypothesis psutil pytest scikit-learn sqlglot
JAVA_11 := .cache/java11
CONNECT_35 := .cache/spark-connect_2.12-3.5.7.jar

ACROSS := tests/versions/test_across.py
SPARK_TESTS := tests/data tests/spark tests/laws/test_reading.py tests/ml tests/export/test_native.py tests/io/test_persistence.py tests/cli/test_commands.py
SHORT_TESTS := tests/spark/test_sources.py tests/spark/test_session_settings.py tests/ml/test_stages.py
CONNECT_TESTS := tests/spark/test_tables.py::test_fish tests/spark/test_tables.py::test_fields_and_elements_are_features

# Each run saves its models here, and must load and match all that earlier runs saved.
export SPARKTREE_EXCHANGE ?= $(abspath .cache/exchange)
in_env = PATH="$(abspath $(1))/bin:$$PATH"
IN_35 = JAVA_HOME="$(abspath $(JAVA_11))/lib/jvm" $(call in_env,$(VENV_35))

.PHONY: install-versions test-versions test-spark35 test-spark40 test-connect35

install-versions: $(VENV_35)/installed $(VENV_40)/installed $(JAVA_11)/bin/java $(CONNECT_35)

test-versions: install install-versions
	rm -rf "$(SPARKTREE_EXCHANGE)"
	$(BIN)/pytest $(ACROSS)
	$(MAKE) test-spark40 test-spark35 test-connect35
	$(BIN)/pytest $(ACROSS) -k loads

test-spark35: $(VENV_35)/installed $(JAVA_11)/bin/java
	$(IN_35) pytest $(or $(ARGS),$(ACROSS) $(SPARK_TESTS))

test-spark40: $(VENV_40)/installed
	$(call in_env,$(VENV_40)) pytest $(or $(ARGS),$(ACROSS) $(SHORT_TESTS))

# This server listens on every interface whatever it is told, so it gets a network of its own.
test-connect35: $(VENV_35)/installed $(JAVA_11)/bin/java $(CONNECT_35)
	$(IN_35) unshare --net --map-root-user \
		python -m tests.versions.with_connect "$(abspath $(CONNECT_35))" $(or $(ARGS),$(ACROSS) $(CONNECT_TESTS))

# sparktree is installed second, and must leave the libraries that it finds as they are.
define install_beside
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(1) $(TEST_LIBRARIES)
	$(@D)/bin/pip freeze --exclude-editable > $(@D)/before.txt
	$(@D)/bin/pip install --quiet --editable .
	! $(@D)/bin/pip freeze | grep --invert-match --line-regexp --fixed-strings --file - $(@D)/before.txt
	touch $@
endef

$(VENV_35)/installed: pyproject.toml tests/versions/targets.mk
	$(call install_beside,$(PINS_35))

$(VENV_40)/installed: pyproject.toml tests/versions/targets.mk
	$(call install_beside,$(PINS_40))

$(JAVA_11)/bin/java:
	micromamba create --quiet --yes --prefix "$(abspath $(JAVA_11))" --override-channels --channel conda-forge openjdk=11

$(CONNECT_35):
	mvn --batch-mode --quiet dependency:copy -Dartifact=org.apache.spark:spark-connect_2.12:3.5.7 -DoutputDirectory=$(@D)
