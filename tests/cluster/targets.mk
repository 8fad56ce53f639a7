# Compose reads docker-compose.yml for these tests. It needs no Docker engine for that.
COMPOSE_HOME := .cache/compose

.PHONY: test-cluster

test-cluster: install $(COMPOSE_HOME)/bin/docker-compose
	PATH="$$PATH:$(abspath $(COMPOSE_HOME))/bin" $(BIN)/pytest tests/cluster $(ARGS)

$(COMPOSE_HOME)/bin/docker-compose:
	micromamba create --quiet --yes --prefix "$(abspath $(COMPOSE_HOME))" --override-channels --channel conda-forge docker-compose
