# Each target works alone on a machine that has only Python 3.11 or later, make and git.

PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: help run demo test test-valkey campaign bench valkey check-deploy redis node chromium bubblewrap

help:
	@echo "make run    Run the service"
	@echo "make demo   Take a tour in the terminal, with no bot token"
	@echo "make test   Run the linters, the type checker and the tests"
	@echo "make test-valkey   Run the tests that need Valkey"
	@echo "make campaign   Run the long fault campaign, for about ten minutes"
	@echo "make bench   Measure speed and memory; ONLY=NAME for one benchmark"
	@echo "make check-deploy   Validate deploy/, and rehearse the image without a container engine"

run demo: .venv/installed redis
	@exec $(BIN)/nodgate $@

test: .venv/installed-dev redis chromium bubblewrap .mcp-servers/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 -m 'not valkey'

# Apart, because not every system packages Valkey.
test-valkey: .venv/installed-dev redis valkey
	$(BIN)/pytest -m valkey

SEED ?= 1
campaign: .venv/installed-dev redis
	$(BIN)/python -m tests.campaign --seed $(SEED)

bench: .venv/installed-dev redis
	$(BIN)/python -m benchmarks $(ONLY)

check-deploy: .venv/installed-dev redis
	deploy/check.sh
	$(BIN)/python -m tests.deploy.rehearsal

redis: | $(BIN)/pip
	@command -v redis-server >/dev/null || command -v valkey-server >/dev/null || { \
		install=$$(PYTHONPATH=bot $(BIN)/python -c \
			'from nodgate_bot.redis_binary import install_command; print(install_command() or "")'); \
		[ -n "$$install" ] || { echo "Install Redis 7 or later, or Valkey, and try again." >&2; exit 1; }; \
		echo "Installing Redis: $$install"; \
		DEBIAN_FRONTEND=noninteractive sh -c "$$install" </dev/null; }

# The store is tested on both servers. Debian has Valkey only from version 13, so conda-forge comes first.
valkey:
	@command -v valkey-server >/dev/null || [ -x .valkey/bin/valkey-server ] || { \
		echo "Installing Valkey"; \
		if command -v micromamba >/dev/null; then \
			micromamba create --quiet --yes --prefix "$(CURDIR)/.valkey" --override-channels -c conda-forge valkey-server; \
		elif command -v apt-get >/dev/null; then \
			$(SUDO) apt-get update && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends valkey-server; \
		elif command -v dnf >/dev/null; then $(SUDO) dnf install -y valkey; \
		elif command -v apk >/dev/null; then $(SUDO) apk add valkey; \
		elif command -v pacman >/dev/null; then $(SUDO) pacman -S --noconfirm valkey; \
		elif command -v brew >/dev/null; then brew install valkey; \
		else false; fi || { echo "Put valkey-server or micromamba on PATH, and try again." >&2; exit 1; }; } </dev/null

node:
	@command -v node >/dev/null && command -v npm >/dev/null || { \
		echo "Installing Node"; \
		if command -v apt-get >/dev/null; then \
			$(SUDO) apt-get update && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends nodejs npm; \
		elif command -v dnf >/dev/null; then $(SUDO) dnf install -y nodejs npm; \
		elif command -v apk >/dev/null; then $(SUDO) apk add nodejs npm; \
		elif command -v pacman >/dev/null; then $(SUDO) pacman -S --noconfirm nodejs npm; \
		elif command -v brew >/dev/null; then brew install node; \
		else echo "Install Node 18 or later, with npm, and try again." >&2; exit 1; fi; } </dev/null

# The console is tested in the system's own browser.
chromium:
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null || { \
		echo "Installing Chromium"; \
		if command -v apt-get >/dev/null; then \
			$(SUDO) apt-get update && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends chromium; \
		elif command -v dnf >/dev/null; then $(SUDO) dnf install -y chromium; \
		elif command -v pacman >/dev/null; then $(SUDO) pacman -S --noconfirm chromium; \
		else echo "Put Chromium on PATH, as chromium, and try again." >&2; exit 1; fi; } </dev/null

# The assistant's shell is tested in the real sandbox.
bubblewrap:
	@command -v bwrap >/dev/null || { \
		echo "Installing bubblewrap"; \
		if command -v apt-get >/dev/null; then \
			$(SUDO) apt-get update && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends bubblewrap; \
		elif command -v dnf >/dev/null; then $(SUDO) dnf install -y bubblewrap; \
		elif command -v apk >/dev/null; then $(SUDO) apk add bubblewrap; \
		elif command -v pacman >/dev/null; then $(SUDO) pacman -S --noconfirm bubblewrap; \
		else echo "Install bubblewrap 0.8 or later, which needs Linux, and try again." >&2; exit 1; fi; } </dev/null

# The real servers that the MCP proxy is tested against.
.mcp-servers/installed: tests/gate/mcp/npm-packages.txt | node
	@echo "Installing MCP servers into .mcp-servers"
	@mkdir -p .mcp-servers
	@npm install --prefix .mcp-servers --no-save --no-package-lock --ignore-scripts --no-audit --no-fund \
		--no-update-notifier --loglevel error $$(cat $<)
	@touch $@

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing nodgate into .venv"
	@$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing nodgate and the development tools into .venv"
	@$(INSTALL) --editable '.[dev,aiogram,assistant,mcp,langchain,openai-agents,pydantic-ai]'
	@touch $@ .venv/installed

# Debian and Ubuntu ship Python without ensurepip. Another pip can stand in for it; failing that, it is installed.
$(BIN)/pip:
	@[ -n "$(PYTHON)" ] || { echo "nodgate needs Python 3.11 or later. Name yours: make PYTHON=/path/to/python" >&2; exit 1; }
	@if $(PYTHON) -c 'import ensurepip' 2>/dev/null; then \
		$(PYTHON) -m venv .venv; \
	elif $(PYTHON) -m pip --help 2>/dev/null | grep -q -e '--python '; then \
		$(PYTHON) -m venv --without-pip .venv && $(PYTHON) -m pip --python $(BIN)/python install --quiet pip; \
	else \
		package=$$($(PYTHON) -c 'import sys; print("python3.%d-venv" % sys.version_info.minor)'); \
		echo "Installing $$package"; \
		$(SUDO) apt-get update && $(SUDO) apt-get install -y $$package </dev/null && $(PYTHON) -m venv .venv; \
	fi
