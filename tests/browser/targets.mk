.PHONY: test-browser

# Playwright only drives the system's Chromium here: it downloads no browser of its own.
test-browser: install
	@if ! { command -v chromium && command -v dot; } >/dev/null; then \
		test "$$(id -u)" = 0 || { echo "Install Chromium and Graphviz: chromium and dot must be on PATH." >&2; exit 1; }; \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
			apt-get install -y -qq --no-install-recommends chromium graphviz fonts-dejavu-core; \
	fi
	$(BIN)/pip install --quiet playwright
	$(BIN)/pytest tests/browser
