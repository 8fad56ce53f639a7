.PHONY: test-browser

GECKODRIVER := $(abspath .cache/geckodriver)
BROWSER_PROGRAMS := chromium chromedriver firefox-esr dot pdftotext
BROWSER_PACKAGES := chromium chromium-driver firefox-esr graphviz poppler-utils fonts-dejavu-core

# Selenium only drives the system's browsers here, and downloads nothing. Debian has no geckodriver, so that
# comes from conda-forge unless one is on PATH.
test-browser: install
	@for program in $(BROWSER_PROGRAMS); do command -v $$program >/dev/null || missing="$$missing $$program"; done; \
	if [ -n "$$missing" ]; then \
		test "$$(id -u)" = 0 || { echo "Not on PATH:$$missing. On Debian, install $(BROWSER_PACKAGES)." >&2; exit 1; }; \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
			apt-get install -y -qq --no-install-recommends $(BROWSER_PACKAGES); \
	fi
	@command -v geckodriver >/dev/null || test -x $(GECKODRIVER)/bin/geckodriver || { \
		command -v micromamba >/dev/null || { echo "Put geckodriver, or micromamba to install it, on PATH." >&2; exit 1; }; \
		micromamba create --yes --quiet --prefix $(GECKODRIVER) --channel conda-forge geckodriver; }
	$(BIN)/pip install --quiet "selenium>=4.36"
	PATH="$$PATH:$(GECKODRIVER)/bin" $(BIN)/pytest tests/browser
