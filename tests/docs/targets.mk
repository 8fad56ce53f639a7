.PHONY: test-docs

test-docs: install
	$(BIN)/pytest tests/docs
